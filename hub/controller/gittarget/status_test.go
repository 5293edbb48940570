package gittarget

import (
	"errors"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

var (
	now        = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	configMaps = spoke.Type{
		GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Kind: "ConfigMap", Namespaced: true,
	}
)

// mirroring returns the observation for a target that has all of its ConfigMaps in Git.
func mirroring() observation {
	shop := spoke.Only("shop")
	seen := observation{
		eligibility: eligibility{
			TargetCluster: source.TargetCluster{Provider: &v1alpha1.ClusterProvider{}, Catalog: &spoke.Catalog{Types: []spoke.Type{configMaps}}},
			gitProvider:   &v1alpha1.GitProvider{},
		},
		messages: &commitmsg.Templates{},
		view: policy.View{
			Selections: []policy.Selection{{Rule: v1alpha1.ResourceRule{Resources: []string{"configmaps"}}, Namespaces: shop}},
		},
		mirrorRunning: true,
		mirrored: mirror.Status{
			Contacted: true, Resynced: true, Synced: true, Objects: 1, LastCommit: "abc",
			Streams: map[schema.GroupResource]mirror.StreamStatus{configMaps.GroupResource(): {Scope: shop}},
		},
	}
	status.Ready(seen.Provider, "")
	status.Ready(seen.gitProvider, "")
	status.True(seen.gitProvider, v1alpha1.WritableCondition, "")
	return seen
}

func cause(reason string) *problem.Problem { return problem.New(reason, "some cause") }

func invalidFor(reason string) func(*observation) {
	return func(o *observation) {
		o.invalid = cause(reason)
		o.mirrorRunning = false
		o.mirrored = mirror.Status{}
	}
}

func pushFails(reason string) func(*observation) {
	return func(o *observation) { o.mirrored.Failure = cause(reason) }
}

func blockedWith(objects int) func(*observation) {
	return func(o *observation) {
		o.mirrored.Objects = objects
		o.mirrored.Streams[configMaps.GroupResource()] = mirror.StreamStatus{Blocked: map[string]error{"shop": errors.New("timeout")}}
	}
}

func TestWhyATargetIsNotReady(t *testing.T) {
	for why, c := range map[string]struct {
		edit    func(*observation)
		reason  string
		stalled bool
	}{
		"a conflict needs a person":        {invalidFor(v1alpha1.TargetConflictReason), v1alpha1.TargetConflictReason, true},
		"a provider may yet be created":    {invalidFor(v1alpha1.ProviderNotFoundReason), v1alpha1.ProviderNotFoundReason, false},
		"the cluster is suspended":         {func(o *observation) { status.Suspended(o.Provider) }, meta.SuspendedReason, false},
		"the GitProvider is stalled":       {func(o *observation) { status.Stalled(o.gitProvider, cause("Denied")) }, "Denied", true},
		"an older target is not checked":   {func(o *observation) { o.awaitsOlderTarget = true }, meta.ProgressingReason, false},
		"a failed push is retried":         {pushFails(v1alpha1.PushFailedReason), v1alpha1.PushFailedReason, false},
		"a protected branch is not":        {pushFails(v1alpha1.BranchProtectedReason), v1alpha1.BranchProtectedReason, true},
		"a failed pull request is retried": {pushFails(v1alpha1.PullRequestFailedReason), v1alpha1.PullRequestFailedReason, false},
		"an unknown host is not":           {pushFails(v1alpha1.InvalidHostReason), v1alpha1.InvalidHostReason, true},
		"the host has not answered":        {func(o *observation) { o.mirrored.Contacted = false }, meta.ProgressingReason, false},
		"the cluster has not answered":     {func(o *observation) { o.Catalog = nil }, meta.ProgressingReason, false},
		"the first snapshot is under way":  {func(o *observation) { o.mirrored.Synced = false }, meta.ProgressingReason, false},
		"nothing can be read":              {blockedWith(0), v1alpha1.StreamsBlockedReason, false},
	} {
		t.Run(why, func(t *testing.T) {
			target := &v1alpha1.GitTarget{}
			seen := mirroring()
			c.edit(&seen)
			setStatus(target, seen, now)
			require.Equal(t, c.reason, conditions.GetReason(target, meta.ReadyCondition))
			require.Equal(t, c.stalled, conditions.IsStalled(target))
			require.True(t, conditions.IsFalse(target, v1alpha1.CompleteCondition))
		})
	}
}

func TestWhetherAReadyTargetIsComplete(t *testing.T) {
	for why, c := range map[string]struct {
		edit   func(*observation)
		reason string
	}{
		"changes are only pending": {func(o *observation) { o.mirrored.Pending = 3 }, meta.SucceededReason},
		"another target's branch pattern is bad": {
			func(o *observation) { status.Stalled(o.gitProvider, cause(v1alpha1.BranchNotAllowedReason)) }, meta.SucceededReason,
		},
		"deletes are held":           {func(o *observation) { o.mirrored.PendingPrune = folder.PendingPrune{Token: "token"} }, v1alpha1.PruneHeldReason},
		"a namespace cannot be read": {blockedWith(1), v1alpha1.StreamsBlockedReason},
		"policy may admit more":      {func(o *observation) { o.undecided = true }, meta.ProgressingReason},
		"a rule is refused":          {func(o *observation) { o.refusedRules = []string{"WatchRule a"} }, v1alpha1.RulesRefusedReason},
		"a resource is not served":   {func(o *observation) { o.Catalog = &spoke.Catalog{} }, v1alpha1.UnresolvedResourcesReason},
		"an object is refused": {
			func(o *observation) { o.mirrored.Refused = []v1alpha1.RefusedObject{{}} }, v1alpha1.ObjectsRefusedReason,
		},
		"an edit in Git is kept": {func(o *observation) { o.mirrored.Diverged = 1 }, v1alpha1.ObjectsDivergedReason},
		"an object is skipped":   {func(o *observation) { o.mirrored.Skipped = 1 }, v1alpha1.ObjectsSkippedReason},
		"there is no rule":       {func(o *observation) { o.view = policy.View{} }, v1alpha1.NothingSelectedReason},
	} {
		t.Run(why, func(t *testing.T) {
			target := &v1alpha1.GitTarget{}
			seen := mirroring()
			c.edit(&seen)
			setStatus(target, seen, now)
			require.True(t, conditions.IsReady(target))
			require.Equal(t, c.reason, conditions.GetReason(target, v1alpha1.CompleteCondition))
		})
	}
}

func TestWhatOutlastsARestartOfTheMirror(t *testing.T) {
	for why, c := range map[string]struct {
		edit func(*observation)
		held bool
	}{
		"no mirror runs":               {invalidFor(v1alpha1.ProviderNotFoundReason), true},
		"the new mirror cannot tell":   {func(o *observation) { o.mirrored = mirror.Status{WasHeld: true} }, true},
		"the new mirror holds nothing": {func(o *observation) { o.mirrored = mirror.Status{} }, false},
	} {
		target := &v1alpha1.GitTarget{}
		before := mirroring()
		before.mirrored.PendingPrune = folder.PendingPrune{Token: "token"}
		before.mirrored.Retained = 2
		setStatus(target, before, now)

		after := mirroring()
		c.edit(&after)
		setStatus(target, after, now.Add(time.Hour))
		require.Equal(t, c.held, conditions.IsTrue(target, v1alpha1.PruneHeldCondition), why)
		require.Equal(t, "abc", target.Status.LastCommit, why)
		require.Equal(t, int32(2), target.Status.Retention.RetainedDocuments, why)
	}
}

func TestAnUnchangedObservationGivesTheSameStatus(t *testing.T) {
	target := &v1alpha1.GitTarget{}
	setStatus(target, mirroring(), now)
	stored := target.DeepCopy()
	setStatus(target, mirroring(), now.Add(time.Hour))
	require.Equal(t, stored, target)
}

func TestADeniedTargetLearnsNothingAboutItsCluster(t *testing.T) {
	target := &v1alpha1.GitTarget{}
	setStatus(target, mirroring(), now)

	denied := cause(v1alpha1.NamespaceNotAuthorizedReason)
	setStatus(target, observation{eligibility: eligibility{
		TargetCluster: source.TargetCluster{Denied: denied}, gitProvider: &v1alpha1.GitProvider{}, invalid: denied,
	}}, now)
	require.Equal(t, denied.Reason, conditions.GetReason(target, v1alpha1.ClusterProviderReadyCondition))
	require.False(t, conditions.Has(target, v1alpha1.SourceClusterReachableCondition))
	require.Nil(t, target.Status.Streams)
}

func TestAFailedReconcileWithdrawsCompleteAndKeepsTheRecord(t *testing.T) {
	target := &v1alpha1.GitTarget{}
	setStatus(target, mirroring(), now)
	setNotObserved(target, errors.New("timeout"))
	require.True(t, conditions.IsFalse(target, v1alpha1.CompleteCondition))
	require.Equal(t, "abc", target.Status.LastCommit)
}

func TestWhichTargetsClaimAFolder(t *testing.T) {
	for why, c := range map[string]struct {
		invalid                bool
		writable, everWritable bool
		lastCommit             string
		want                   bool
	}{
		"its provider may push":                     {writable: true, want: true},
		"it is not valid":                           {invalid: true, writable: true},
		"its provider has never been able to push":  {lastCommit: "abc"},
		"its token has expired after it has pushed": {everWritable: true, lastCommit: "abc", want: true},
		"its token has expired before it pushed":    {everWritable: true},
	} {
		e := eligibility{gitProvider: &v1alpha1.GitProvider{}}
		e.gitProvider.Status.EverWritable = c.everWritable
		if c.writable {
			status.True(e.gitProvider, v1alpha1.WritableCondition, "")
		}
		if c.invalid {
			e.invalid = cause(v1alpha1.BranchNotAllowedReason)
		}
		target := &v1alpha1.GitTarget{}
		target.Status.LastCommit = c.lastCommit
		require.Equal(t, c.want, e.claimsFolder(target), why)
	}
}
