package overview

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

// Health is a state in one word.
type Health string

// The states.
const (
	// Failing is not being recorded, or not delivered.
	Failing Health = "Failing"
	// Warning is being recorded, but not all of it, or not for long.
	Warning     Health = "Warning"
	Progressing Health = "Progressing"
	// Unmirrored has nothing to record: no target, or no rule.
	Unmirrored Health = "Unmirrored"
	Suspended  Health = "Suspended"
	Healthy    Health = "Healthy"
	// Waiting is a step that another one holds up.
	Waiting Health = "Waiting"
)

// States are those of a cluster or a target, with the worst first.
var States = []Health{Failing, Warning, Progressing, Unmirrored, Suspended, Healthy}

// Compare orders states with the worst first.
func (h Health) Compare(other Health) int {
	return slices.Index(States, h) - slices.Index(States, other)
}

// Finding is something that is not as it should be.
type Finding struct {
	Health Health   `json:"health"`
	Step   StepName `json:"step,omitempty"`
	// Object is the one on the hub that it is about.
	Object string       `json:"object"`
	Reason string       `json:"reason"`
	Cause  string       `json:"cause"`
	Fix    string       `json:"fix,omitempty"`
	Since  *metav1.Time `json:"since,omitempty"`
}

func worstFinding(findings []Finding) *Finding {
	if len(findings) == 0 {
		return nil
	}
	return new(slices.MinFunc(findings, func(a, b Finding) int { return a.Health.Compare(b.Health) }))
}

// fixStart matches where a status message turns from the cause to the fix.
var fixStart = regexp.MustCompile(`[:;] (add|apply|change|check|choose|close|correct|create|give|grant|have|keep|leave|let|move|name|please|put|` +
	`remove|rename|run|save|see|sensitive ones need|set|shorten|the agent renews|the cluster must|to remove|upgrade|use) `)

// defaultFixes are for the messages that have none, because they end in the words of a server.
var defaultFixes = map[string]string{
	v1alpha1.ConnectionFailedReason:          "check the Git host, and the network between it and the hub; changes wait, and are pushed when it answers",
	v1alpha1.PushFailedReason:                "check the Git host, and the network between it and the hub; changes wait, and are pushed when it answers",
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
}

// conditionFinding splits a condition's message into the cause and the fix.
func conditionFinding(object string, health Health, c *metav1.Condition) Finding {
	f := Finding{Health: health, Object: object, Reason: c.Reason, Cause: c.Message, Fix: defaultFixes[c.Reason], Since: &c.LastTransitionTime}
	if all := fixStart.FindAllStringIndex(c.Message, -1); all != nil {
		at := all[len(all)-1][0]
		f.Cause, f.Fix = c.Message[:at], c.Message[at+2:]
	}
	return f
}

// healthOf judges by a condition that is not True.
func healthOf(c *metav1.Condition) Health {
	switch {
	case c.Reason == meta.SuspendedReason:
		return Suspended
	case c.Status == metav1.ConditionUnknown || c.Reason == v1alpha1.DependencyNotReadyReason:
		return Progressing
	default:
		return Failing
	}
}

// ReadyFinding returns nil for an object of any kind that is Ready.
func ReadyFinding(object string, conditions []metav1.Condition) *Finding {
	switch ready := apimeta.FindStatusCondition(conditions, meta.ReadyCondition); {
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

func providerFindings(provider *v1alpha1.ClusterProvider, attended bool) (findings []Finding) {
	object := "ClusterProvider " + provider.Name
	if !attended {
		findings = append(findings, Finding{
			Health: Failing, Object: object, Reason: "HubNotRunning",
			Cause: "no replica of the hub has renewed the lease of shard " + string(shard.Of(provider)) + " for over a minute, so nothing is mirrored",
			Fix:   "check the Pods of the hub and their logs",
		})
	}
	if f := ReadyFinding(object, provider.Status.Conditions); f != nil {
		findings = append(findings, *f)
	}
	for i, c := range provider.Status.Conditions {
		// A second provider of one cluster may be meant, so it is no warning.
		if c.Type == v1alpha1.CredentialExpiringCondition || c.Type == v1alpha1.DegradedCondition ||
			c.Type == v1alpha1.AttributingCondition && c.Status == metav1.ConditionFalse {
			findings = append(findings, conditionFinding(object, Warning, &provider.Status.Conditions[i]))
		}
	}
	for i := range findings {
		findings[i].Step = ClusterStep
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Health.Compare(b.Health) })
	return findings
}

var labelWord = regexp.MustCompile(`^([^!=]+)(!?)=(.+)$`)

// Matches reports whether every word of a search holds, as on the dashboard's page. One with = or != is about a label,
// and any other is looked for in the name, the version, the health, the reason and the labels.
func (c Cluster) Matches(search string) bool {
	parts := []string{c.Name, c.Version, string(c.Health), cmp.Or(c.Finding, &Finding{}).Reason}
	for key, value := range c.Labels {
		parts = append(parts, key+"="+value)
	}
	text := strings.ToLower(strings.Join(parts, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ReplaceAll(search, ",", " ")), func(word string) bool {
		if label := labelWord.FindStringSubmatch(word); label != nil {
			return (c.Labels[label[1]] == label[3]) == (label[2] == "!")
		}
		return !strings.Contains(text, strings.ToLower(word))
	})
}
