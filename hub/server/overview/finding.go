package overview

import (
	"regexp"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

// HealthState says in one word how a cluster, a target, a step or a release is doing.
type HealthState string

// The health states.
const (
	// Failing means that changes are not being mirrored, or that a release is not delivered.
	Failing HealthState = "Failing"
	// Warning means that something needs attention: the mirror is incomplete, late or about to stop, a release has drifted,
	// or a rollout waits for a person.
	Warning HealthState = "Warning"
	// Progressing means that the hub is still working, or waits for a dependency.
	Progressing HealthState = "Progressing"
	// Unmirrored means that there is nothing to mirror: the cluster has no target, or the target selects nothing.
	Unmirrored HealthState = "Unmirrored"
	Suspended  HealthState = "Suspended"
	Healthy    HealthState = "Healthy"
	// Waiting is only for a step of a target. The step has no finding of its own, but another step holds it up.
	Waiting HealthState = "Waiting"
)

// HealthStates lists the health states that a cluster or a target can have, with the worst first.
var HealthStates = []HealthState{Failing, Warning, Progressing, Unmirrored, Suspended, Healthy}

// Compare orders states with the worst first.
func (h HealthState) Compare(other HealthState) int {
	return slices.Index(HealthStates, h) - slices.Index(HealthStates, other)
}

// Finding describes one thing that is wrong or unfinished, with its cause and, where known, its fix.
type Finding struct {
	Health HealthState `json:"health"`
	Step   StepName    `json:"step,omitempty"`
	// Object names the hub object that the finding is about, such as "GitTarget shop/east".
	Object string       `json:"object"`
	Reason string       `json:"reason"`
	Cause  string       `json:"cause"`
	Fix    string       `json:"fix,omitempty"`
	Since  *metav1.Time `json:"since,omitempty"`
}

// worstFinding returns the first of the findings with the worst health, or nil if there are none.
func worstFinding(findings []Finding) *Finding {
	if len(findings) == 0 {
		return nil
	}
	return new(slices.MinFunc(findings, compareFindings))
}

func compareFindings(a, b Finding) int { return a.Health.Compare(b.Health) }

// sortWorstFirst sorts findings by health, and keeps the order of findings with the same health.
func sortWorstFirst(findings []Finding) { slices.SortStableFunc(findings, compareFindings) }

func hasReason(findings []Finding, reason string) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Reason == reason })
}

func hasStep(findings []Finding, step StepName) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Step == step })
}

// fixStart matches the place where a condition's message turns from the cause to the fix: a colon or a semicolon,
// and then one of these phrases. A message whose fix starts with other words is shown whole, as the cause.
var fixStart = regexp.MustCompile(`[:;] (add|apply|change|check|choose|close|correct|create|give|grant|have|keep|leave|let|move|name|` +
	`please|push a|put|remove|rename|review|run|save|see|set|shorten|the agent renews|the cluster must|tideway rollout|to remove|upgrade|use) `)

const gitHostFix = "check the Git host, and the network between it and the hub; changes wait, and are pushed when it answers"

const withdrawnFix = "roll out a fix, or offer the revision again with tideway rollout retry"

// defaultFixes holds a fix for each reason whose message may contain none, because the message ends with a server's own error.
var defaultFixes = map[string]string{
	v1alpha1.ConnectionFailedReason:          gitHostFix,
	v1alpha1.PushFailedReason:                gitHostFix,
	v1alpha1.PullRequestFailedReason:         "check the Git host, and that the GitProvider's token may open pull requests; changes wait meanwhile",
	v1alpha1.InvalidHostReason:               "correct spec.host of the GitProvider",
	v1alpha1.BranchProtectedReason:           "set spec.pullRequests to propose the changes instead, or let the GitProvider's credentials push to the branch",
	v1alpha1.UnsupportedContentReason:        "correct the file in Git, or hide it in .gittargetignore; tideway check shows each problem",
	v1alpha1.WriteBoundaryRefusedReason:      "make the change in Git, or give the target a path that holds the file",
	v1alpha1.RenderDoesNotMatchLiveReason:    "make the change in Git",
	v1alpha1.UnresolvedResourcesReason:       "correct the rule, or install the type on the cluster",
	v1alpha1.InvalidSelectorReason:           "correct the selector",
	v1alpha1.KubeConfigInvalidReason:         "put a valid kubeconfig in the Secret",
	v1alpha1.AgentNotConnectedReason:         "see the agent's log on the cluster",
	v1alpha1.InvalidValuesReason:             "correct the values; tideway render shows the same without a cluster",
	v1alpha1.HealthCheckFailedReason:         "check the object on the cluster",
	v1alpha1.SecretMalformedReason:           "correct the Secret",
	v1alpha1.ClusterUnreachableReason:        "check the cluster, and the network between it and the hub",
	v1alpha1.SourceNamespaceNotAllowedReason: "correct the rule, or have a hub admin widen the policy",
	v1alpha1.CheckNotPassedReason:            "check the query and its Prometheus; tideway rollout status shows each check",
	v1alpha1.InvalidWindowReason:             "correct the window's schedule or time zone",
	v1alpha1.HealthUnknownReason:             "check that the hub may read the objects on the cluster",
	v1alpha1.RejectedReason:                  withdrawnFix,
	v1alpha1.RolledBackReason:                withdrawnFix,
	v1alpha1.UndoneReason:                    withdrawnFix,
}

// conditionFinding turns a condition into a finding. It splits the message into cause and fix at the last match of fixStart.
func conditionFinding(object string, health HealthState, c *metav1.Condition) Finding {
	finding := Finding{
		Health: health, Object: object, Reason: c.Reason, Cause: c.Message, Fix: defaultFixes[c.Reason], Since: &c.LastTransitionTime,
	}
	if matches := fixStart.FindAllStringIndex(c.Message, -1); matches != nil {
		separator := matches[len(matches)-1][0]
		finding.Cause = c.Message[:separator]
		finding.Fix = c.Message[separator+len(": "):]
	}
	return finding
}

// decisionReasons say that a rollout stands still because a person has decided so, or has yet to decide. Nothing has failed.
var decisionReasons = []string{v1alpha1.ApprovalRequiredReason, v1alpha1.RejectedReason, v1alpha1.UndoneReason}

// healthOf returns the health of an object whose Ready condition is not True.
func healthOf(c *metav1.Condition) HealthState {
	switch {
	case c.Reason == meta.SuspendedReason:
		return Suspended
	case c.Status == metav1.ConditionUnknown || c.Reason == v1alpha1.DependencyNotReadyReason:
		return Progressing
	case slices.Contains(decisionReasons, c.Reason):
		return Warning
	default:
		return Failing
	}
}

// ReadyFinding returns the finding for the Ready condition of an object of any kind, or nil if the object is Ready.
func ReadyFinding(object string, conditions []metav1.Condition) *Finding {
	ready := apimeta.FindStatusCondition(conditions, meta.ReadyCondition)
	switch {
	case ready == nil:
		return &Finding{
			Health: Progressing, Object: object, Reason: meta.ProgressingReason,
			Cause: "the hub has not looked at it yet", Fix: "if that lasts, check that the hub, or the shard of its cluster, runs",
		}
	case ready.Status == metav1.ConditionTrue:
		return nil
	default:
		return new(conditionFinding(object, healthOf(ready), ready))
	}
}

// ObjectFindings returns the finding for an object's Ready condition and its warning of a short interval, with the worst first.
func ObjectFindings(object string, conditions []metav1.Condition) (findings []Finding) {
	if notReady := ReadyFinding(object, conditions); notReady != nil {
		findings = append(findings, *notReady)
	}
	if short := apimeta.FindStatusCondition(conditions, v1alpha1.ShortIntervalCondition); short != nil {
		findings = append(findings, conditionFinding(object, Warning, short))
	}
	sortWorstFirst(findings)
	return findings
}

// providerFindings returns the findings of a ClusterProvider, with the worst first.
// If the provider's shard is abandoned, the first finding says so.
func providerFindings(provider *v1alpha1.ClusterProvider, abandoned bool) []Finding {
	object := "ClusterProvider " + provider.Name
	var findings []Finding
	if abandoned {
		findings = append(findings, Finding{
			Health: Failing, Object: object, Reason: "HubNotRunning",
			Cause: "no replica of the hub has renewed the lease of shard " + string(shard.Of(provider)) +
				" for over a minute, so nothing is mirrored",
			Fix: "check the Pods of the hub and their logs",
		})
	}
	if notReady := ReadyFinding(object, provider.Status.Conditions); notReady != nil {
		findings = append(findings, *notReady)
	}
	for _, c := range provider.Status.Conditions {
		if isProviderWarning(c) && !hasReason(findings, c.Reason) {
			findings = append(findings, conditionFinding(object, Warning, &c))
		}
	}
	for i := range findings {
		findings[i].Step = ClusterStep
	}
	sortWorstFirst(findings)
	return findings
}

// isProviderWarning reports whether a ClusterProvider's condition is a warning. The condition that reports
// a second provider for the same cluster is not, because registering a cluster twice may be intended.
func isProviderWarning(c metav1.Condition) bool {
	switch c.Type {
	case v1alpha1.CredentialExpiringCondition, v1alpha1.DegradedCondition, v1alpha1.DeclinedCondition:
		// A provider has these conditions only while they are True.
		return true
	case v1alpha1.AttributingCondition:
		return c.Status == metav1.ConditionFalse
	default:
		return false
	}
}
