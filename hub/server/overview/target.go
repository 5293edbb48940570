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

// behindAfter is how long a change may be pending before that is a warning. The chart's alert has the same.
const behindAfter = 5 * time.Minute

// StepName names a step on the way from a cluster to Git.
type StepName string

// The steps, in their order.
const (
	ClusterStep StepName = "Cluster"
	StreamsStep StepName = "Streams"
	PolicyStep  StepName = "Policy"
	GitStep     StepName = "Git"
)

// MirrorStep is the state of one step of a target.
type MirrorStep struct {
	Name    StepName `json:"name"`
	Health  Health   `json:"health"`
	Summary string   `json:"summary"`
}

// Target is a GitTarget.
type Target struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Cluster   string `json:"cluster"`
	Branch    string `json:"branch"`
	Path      string `json:"path"`
	Health    Health `json:"health"`
	// Finding is the worst of Findings.
	Finding  *Finding     `json:"finding,omitempty"`
	Findings []Finding    `json:"findings"`
	Steps    []MirrorStep `json:"steps"`
	Progress

	Refused  Objects `json:"refused"`
	Skipped  Objects `json:"skipped"`
	Diverged Objects `json:"diverged"`
	Held     Objects `json:"held"`
}

// Objects counts what keeps a folder from being its cluster, and names the first few.
type Objects struct {
	Count int             `json:"count"`
	First []SampledObject `json:"first"`
}

// SampledObject is one of them.
type SampledObject struct {
	Name  string `json:"name"`
	Cause string `json:"cause,omitempty"`
}

// CompareTargets orders targets with the worst first.
func CompareTargets(a, b Target) int {
	return cmp.Or(a.Health.Compare(b.Health), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (f FleetObjects) summarizeTarget(target *v1alpha1.GitTarget) Target {
	s, held := target.Status, cmp.Or(target.Status.HeldDeletes, &v1alpha1.HeldDeletes{})
	t := Target{
		Namespace: target.Namespace, Name: target.Name, Cluster: string(target.Spec.ClusterProviderRef.Name),
		Branch: target.Spec.Branch, Path: policy.Folder(target), Health: Healthy,
		Progress: Progress{Objects: int(s.Objects), Pending: int(s.Pending), PendingSince: s.PendingSince},
		Refused:  sampleOf(s.RefusedCount, nil), Skipped: sampleOf(s.Skipped, s.SkippedObjects),
		Diverged: sampleOf(s.Diverged, s.DivergedObjects), Held: sampleOf(held.Documents, held.Objects),
	}
	for _, r := range s.Refused {
		t.Refused.First = append(t.Refused.First, SampledObject{Name: r.Resource + " " + path.Join(r.Namespace, r.Name), Cause: r.Message})
	}
	if s.LastPushTime != nil {
		t.LastPush = &Push{
			Target: t.Namespace + "/" + t.Name, Commit: s.LastCommit, Time: *s.LastPushTime,
			DelaySeconds: cmp.Or(s.LastDelay, &metav1.Duration{}).Seconds(),
		}
	}
	t.judge(targetFindings(target, f.Now), target)
	return t
}

func sampleOf(count int32, names []string) Objects {
	objects := Objects{Count: int(count), First: []SampledObject{}}
	for _, name := range names {
		objects.First = append(objects.First, SampledObject{Name: name})
	}
	return objects
}

// stepOfReason has the reasons that belong to another step than their condition does.
var stepOfReason = map[string]StepName{
	v1alpha1.ClusterProviderNotFoundReason: ClusterStep,
	v1alpha1.NamespaceNotAuthorizedReason:  PolicyStep,
	v1alpha1.ProviderNotFoundReason:        GitStep,
	v1alpha1.TargetConflictReason:          GitStep,
	v1alpha1.InvalidPlacementReason:        GitStep,
	v1alpha1.UnresolvedResourcesReason:     StreamsStep,
	v1alpha1.RulesRefusedReason:            PolicyStep,
	v1alpha1.ObjectsSkippedReason:          PolicyStep,
	v1alpha1.NothingSelectedReason:         PolicyStep,
}

// judged are the conditions that can be findings. Of two with one reason, the first counts.
var judged = []struct {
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

// targetFindings returns each cause once, with the worst first, and leaves out what only follows from another.
func targetFindings(target *v1alpha1.GitTarget, now time.Time) []Finding {
	object, findings := "GitTarget "+target.Namespace+"/"+target.Name, []Finding{}
	unready := ReadyFinding(object, target.Status.Conditions)
	if len(target.Status.Conditions) == 0 || target.Spec.Suspend && unready != nil {
		unready.Step = PolicyStep
		return append(findings, *unready)
	}
	for _, j := range judged {
		c := apimeta.FindStatusCondition(target.Status.Conditions, j.conditionType)
		if c == nil || (c.Status == metav1.ConditionTrue) != (c.Type == v1alpha1.PruneHeldCondition) ||
			slices.ContainsFunc(findings, func(f Finding) bool { return f.Reason == c.Reason }) {
			continue
		}
		f := conditionFinding(object, Warning, c)
		f.Step = cmp.Or(stepOfReason[c.Reason], j.step)
		switch {
		case unready != nil && c.Reason == unready.Reason:
			f.Health = unready.Health
		case c.Reason == v1alpha1.NothingSelectedReason:
			f.Health = Unmirrored
		case c.Reason == v1alpha1.NotMirroringReason, j.step == StreamsStep && unready != nil && slices.ContainsFunc(findings, stopsStreams),
			// A provider's bad entry concerns other targets.
			unready == nil && (c.Type == v1alpha1.ClusterProviderReadyCondition || c.Type == v1alpha1.GitProviderReadyCondition),
			c.Type == v1alpha1.PushedCondition && slices.ContainsFunc(findings, func(f Finding) bool { return f.Step == GitStep }):
			continue
		case c.Status == metav1.ConditionUnknown || c.Reason == v1alpha1.StreamsReplayingReason || c.Reason == meta.ProgressingReason:
			f.Health = Progressing
		case c.Reason == meta.SuspendedReason:
			f.Health = Suspended
		case c.Type == v1alpha1.GitProviderReadyCondition || c.Type == v1alpha1.PushedCondition:
			f.Health = Failing
		}
		findings = append(findings, f)
	}
	if since := target.Status.PendingSince; unready == nil && since != nil && now.Sub(since.Time) > behindAfter {
		findings = append(findings, Finding{
			Health: Warning, Step: GitStep, Object: object, Reason: "MirrorBehind", Since: since,
			Cause: "changes have waited for over five minutes", Fix: "raise spec.push.maxPerMinute of the GitProvider, or shorten its maxDelay",
		})
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Health.Compare(b.Health) })
	return findings
}

func stopsStreams(f Finding) bool { return f.Step == ClusterStep }

func (t *Target) judge(findings []Finding, target *v1alpha1.GitTarget) {
	t.Findings, t.Finding = findings, worstFinding(findings)
	if t.Finding != nil {
		t.Health = t.Finding.Health
	}
	holds := func(conditionType string) bool {
		return apimeta.IsStatusConditionTrue(target.Status.Conditions, conditionType)
	}
	streams := cmp.Or(target.Status.Streams, &v1alpha1.StreamsStatus{})
	for _, step := range []struct {
		MirrorStep
		works bool
	}{
		{MirrorStep{Name: ClusterStep, Summary: t.Cluster}, holds(v1alpha1.SourceClusterReachableCondition)},
		{MirrorStep{Name: StreamsStep, Summary: fmt.Sprintf("%d of %s", streams.Ready, phrase.Count(int(streams.Total), "type"))}, holds(v1alpha1.StreamsRunningCondition)},
		{MirrorStep{Name: PolicyStep, Summary: phrase.Count(t.Objects, "object") + " admitted"}, holds(v1alpha1.ValidatedCondition)},
		{MirrorStep{Name: GitStep, Summary: t.Branch + ": " + t.Path}, holds(v1alpha1.PushedCondition)},
	} {
		switch i := slices.IndexFunc(findings, func(f Finding) bool { return f.Step == step.Name }); {
		case i >= 0:
			step.Health = findings[i].Health
		case step.works:
			step.Health = Healthy
		default:
			step.Health = Waiting
		}
		t.Steps = append(t.Steps, step.MirrorStep)
	}
}

// markAbandoned replaces what a hub that is gone has last said.
func (t *Target) markAbandoned(cause Finding) {
	t.Health, t.Finding, t.Findings = cause.Health, &cause, []Finding{cause}
	for i, step := range t.Steps {
		t.Steps[i].Health = Waiting
		if step.Name == cause.Step {
			t.Steps[i].Health = cause.Health
		}
	}
}
