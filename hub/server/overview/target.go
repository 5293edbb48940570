package overview

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
)

// behindAfter is how long a change may be pending before its target gets a warning. The chart's alert uses the same limit.
const behindAfter = 5 * time.Minute

// StepName names one of the four steps that a change passes on its way from a cluster to Git.
type StepName string

// The steps, in their order.
const (
	ClusterStep StepName = "Cluster"
	StreamsStep StepName = "Streams"
	PolicyStep  StepName = "Policy"
	GitStep     StepName = "Git"
)

// MirrorStep is the state of one step for one GitTarget.
type MirrorStep struct {
	Name    StepName    `json:"name"`
	Health  HealthState `json:"health"`
	Summary string      `json:"summary"`
}

// TargetSummary sums up the state of one GitTarget.
type TargetSummary struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Cluster   string      `json:"cluster"`
	Branch    string      `json:"branch"`
	Path      string      `json:"path"`
	Health    HealthState `json:"health"`
	// Finding is the worst of Findings.
	Finding  *Finding     `json:"finding,omitempty"`
	Findings []Finding    `json:"findings"`
	Steps    []MirrorStep `json:"steps"`
	MirrorProgress

	Refused  ObjectSample `json:"refused"`
	Skipped  ObjectSample `json:"skipped"`
	Diverged ObjectSample `json:"diverged"`
	Held     ObjectSample `json:"held"`
	// Withheld has the objects that are in Git without their credentials.
	Withheld ObjectSample `json:"withheld"`
	// Exposed has the objects whose credentials have to be rotated, and Noisy has the objects that are sampled.
	// The status only names the first 20 of each, so neither count is higher than that.
	Exposed ObjectSample `json:"exposed"`
	Noisy   ObjectSample `json:"noisy"`
	// Gaps are the latest times at which the hub did not see the cluster, oldest first.
	Gaps []v1alpha1.Gap `json:"gaps"`
	// PullRequests has the open pull requests, and after them the closed ones whose changes are still on the cluster.
	PullRequests []v1alpha1.PullRequestStatus `json:"pullRequests"`
	// Holds has the objects that the hub keeps Flux from reverting.
	Holds []v1alpha1.HeldObject `json:"holds"`
}

// ObjectSample counts the objects that differ between a cluster and its folder for one reason, and names the first few.
type ObjectSample struct {
	Count int             `json:"count"`
	First []SampledObject `json:"first"`
}

// SampledObject is one of the objects that an ObjectSample names.
type SampledObject struct {
	Name  string `json:"name"`
	Cause string `json:"cause,omitempty"`
}

// CompareTargets orders targets with the worst first, and then by namespace and name.
func CompareTargets(a, b TargetSummary) int {
	return cmp.Or(a.Health.Compare(b.Health), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (f FleetObjects) summarizeTarget(target *v1alpha1.GitTarget) TargetSummary {
	status := target.Status
	held := cmp.Or(status.HeldDeletes, &v1alpha1.HeldDeletes{})
	t := TargetSummary{
		Namespace:      target.Namespace,
		Name:           target.Name,
		Cluster:        string(target.Spec.ClusterProviderRef.Name),
		Branch:         target.Spec.Branch,
		Path:           policy.Folder(target),
		Health:         Healthy,
		Findings:       targetFindings(target, f.Now),
		MirrorProgress: MirrorProgress{Objects: int(status.Objects), Pending: int(status.Pending), PendingSince: status.PendingSince},
		Refused:        sampleOf(status.RefusedCount, nil),
		Skipped:        sampleOf(status.Skipped, status.SkippedObjects),
		Diverged:       sampleOf(status.Diverged, status.DivergedObjects),
		Held:           sampleOf(held.Documents, held.Objects),
		Withheld:       sampleOf(status.Withheld, status.WithheldObjects),
		Exposed:        sampleOf(0, status.ExposedObjects),
		Noisy:          sampleOf(0, status.NoisyObjects),
		Gaps:           append([]v1alpha1.Gap{}, status.Gaps...),
		PullRequests:   pullRequestsOf(target),
		Holds:          append([]v1alpha1.HeldObject{}, status.Holds...),
	}
	t.OpenPullRequests = len(status.OpenPullRequests())
	for _, refused := range status.Refused {
		name := refused.Resource + " " + path.Join(refused.Namespace, refused.Name)
		t.Refused.First = append(t.Refused.First, SampledObject{Name: name, Cause: refused.Message})
	}
	if status.LastPushTime != nil {
		t.LastPush = &Push{
			Target: t.Namespace + "/" + t.Name, Commit: status.LastCommit, Time: *status.LastPushTime,
			DelaySeconds: cmp.Or(status.LastDelay, &metav1.Duration{}).Seconds(),
		}
	}
	t.Finding = worstFinding(t.Findings)
	if t.Finding != nil {
		t.Health = t.Finding.Health
	}
	t.Steps = mirrorSteps(t, target)
	return t
}

func sampleOf(count int32, names []string) ObjectSample {
	objects := ObjectSample{Count: max(int(count), len(names)), First: []SampledObject{}}
	for _, name := range names {
		objects.First = append(objects.First, SampledObject{Name: name})
	}
	return objects
}

// stepOfReason overrides the step in targetConditions, for the reasons that belong to a different step than their condition.
var stepOfReason = map[string]StepName{
	v1alpha1.ClusterProviderNotFoundReason: ClusterStep,
	v1alpha1.InsufficientMemoryReason:      ClusterStep,
	v1alpha1.NamespaceNotAuthorizedReason:  PolicyStep,
	v1alpha1.ProviderNotFoundReason:        GitStep,
	v1alpha1.TargetConflictReason:          GitStep,
	v1alpha1.InvalidPlacementReason:        GitStep,
	v1alpha1.UnresolvedResourcesReason:     StreamsStep,
	v1alpha1.RulesRefusedReason:            PolicyStep,
	v1alpha1.ObjectsSkippedReason:          PolicyStep,
	v1alpha1.NothingSelectedReason:         PolicyStep,
}

// targetConditions lists the GitTarget conditions that can become findings, each with its step.
// The order matters: if two conditions have the same reason, only the earlier one becomes a finding.
var targetConditions = []struct {
	conditionType string
	step          StepName
}{
	{v1alpha1.ValidatedCondition, PolicyStep},
	{v1alpha1.ClusterProviderReadyCondition, ClusterStep},
	{v1alpha1.GitProviderReadyCondition, GitStep},
	{v1alpha1.PushedCondition, GitStep},
	{v1alpha1.StreamsRunningCondition, StreamsStep},
	{v1alpha1.PruneHeldCondition, GitStep},
	{v1alpha1.EncryptionConfiguredCondition, PolicyStep},
	{v1alpha1.GitPathAcceptedCondition, GitStep},
	{v1alpha1.RenderMatchesLiveCondition, GitStep},
	{meta.ReadyCondition, GitStep},
	{v1alpha1.CompleteCondition, GitStep},
}

// targetFindings returns a target's findings, with the worst first.
// Each cause appears once, and a condition that only follows from another finding is left out.
func targetFindings(target *v1alpha1.GitTarget, now time.Time) []Finding {
	object := "GitTarget " + target.Namespace + "/" + target.Name
	notReady := ReadyFinding(object, target.Status.Conditions)
	if len(target.Status.Conditions) == 0 || target.Spec.Suspend && notReady != nil {
		// For a new or suspended target, only Ready says anything about the present.
		notReady.Step = PolicyStep
		return []Finding{*notReady}
	}

	findings := []Finding{}
	for _, candidate := range targetConditions {
		c := apimeta.FindStatusCondition(target.Status.Conditions, candidate.conditionType)
		if c == nil || !isAbnormal(c) || hasReason(findings, c.Reason) {
			continue
		}
		var health HealthState
		switch {
		case notReady != nil && c.Reason == notReady.Reason:
			// This condition is why the target is not Ready.
			health = notReady.Health
		case c.Reason == v1alpha1.NothingSelectedReason:
			health = Unmirrored
		case isRedundant(c, notReady == nil, findings):
			continue
		default:
			health = secondaryHealth(c)
		}
		finding := conditionFinding(object, health, c)
		finding.Step = cmp.Or(stepOfReason[c.Reason], candidate.step)
		findings = append(findings, finding)
	}
	// These come before a warning that only says that pull requests are open.
	findings = slices.Insert(findings, 0, pullRequestFindings(object, target)...)
	if since := target.Status.PendingSince; notReady == nil && since != nil && now.Sub(since.Time) > behindAfter {
		findings = append(findings, Finding{
			Health: Warning, Step: GitStep, Object: object, Reason: "MirrorBehind", Since: since,
			Cause: "changes have waited for over five minutes", Fix: "raise spec.push.maxPerMinute of the GitProvider, or shorten its maxDelay",
		})
	}
	sortWorstFirst(findings)
	return findings
}

// isAbnormal reports whether a target's condition signals a problem. PruneHeld does so when True, and the others when not True.
func isAbnormal(c *metav1.Condition) bool {
	if c.Type == v1alpha1.PruneHeldCondition {
		return c.Status == metav1.ConditionTrue
	}
	return c.Status != metav1.ConditionTrue
}

// isRedundant reports whether an abnormal condition only follows from an earlier finding, or does not affect this target.
func isRedundant(c *metav1.Condition, targetReady bool, earlier []Finding) bool {
	if c.Reason == v1alpha1.NotMirroringReason {
		// Another condition says why the target is not mirroring.
		return true
	}
	switch c.Type {
	case v1alpha1.StreamsRunningCondition:
		// The streams cannot run while the cluster has a problem.
		return !targetReady && hasStep(earlier, ClusterStep)
	case v1alpha1.ClusterProviderReadyCondition, v1alpha1.GitProviderReadyCondition:
		// If the target is Ready all the same, the provider's problem concerns only other targets.
		return targetReady
	case v1alpha1.PushedCondition:
		return hasStep(earlier, GitStep)
	default:
		return false
	}
}

// secondaryHealth returns the health for an abnormal condition whose reason differs from the reason of the target's Ready condition.
func secondaryHealth(c *metav1.Condition) HealthState {
	switch {
	case c.Status == metav1.ConditionUnknown || c.Reason == v1alpha1.StreamsReplayingReason || c.Reason == meta.ProgressingReason:
		return Progressing
	case c.Reason == meta.SuspendedReason:
		return Suspended
	case c.Type == v1alpha1.GitProviderReadyCondition || c.Type == v1alpha1.PushedCondition:
		return Failing
	default:
		return Warning
	}
}

// mirrorSteps returns a target's four steps. A step takes the health of its worst finding.
// A step without a finding is Healthy if its condition is True, and otherwise Waiting.
func mirrorSteps(summary TargetSummary, target *v1alpha1.GitTarget) []MirrorStep {
	step := func(name StepName, conditionType, text string) MirrorStep {
		health := Waiting
		if i := slices.IndexFunc(summary.Findings, func(f Finding) bool { return f.Step == name }); i >= 0 {
			health = summary.Findings[i].Health
		} else if apimeta.IsStatusConditionTrue(target.Status.Conditions, conditionType) {
			health = Healthy
		}
		return MirrorStep{Name: name, Health: health, Summary: text}
	}
	streams := cmp.Or(target.Status.Streams, &v1alpha1.StreamsStatus{})
	return []MirrorStep{
		step(ClusterStep, v1alpha1.SourceClusterReachableCondition, summary.Cluster),
		step(StreamsStep, v1alpha1.StreamsRunningCondition, fmt.Sprintf("%d of %s", streams.Ready, phrase.Count(int(streams.Total), "type"))),
		step(PolicyStep, v1alpha1.ValidatedCondition, phrase.Count(summary.Objects, "object")+" admitted"),
		step(GitStep, v1alpha1.PushedCondition, summary.Branch+": "+summary.Path),
	}
}

// markAbandoned replaces the target's findings, which are out of date, with the finding that its shard is not running.
func (t *TargetSummary) markAbandoned(cause Finding) {
	t.Health = cause.Health
	t.Finding = &cause
	t.Findings = []Finding{cause}
	for i, step := range t.Steps {
		t.Steps[i].Health = Waiting
		if step.Name == cause.Step {
			t.Steps[i].Health = cause.Health
		}
	}
}
