package overview

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
)

// FleetQuery selects the part of the fleet that a Report covers.
// The objects are read from the hub's API server with the caller's own permissions.
type FleetQuery struct {
	// Namespace, if set, limits the report to the targets and releases in that hub namespace, and to their clusters.
	Namespace string
	// Cluster, if set, limits the report to the cluster of that name.
	Cluster string
	// Selector limits the report to the clusters whose ClusterProvider has matching labels. It must not be nil.
	Selector labels.Selector

	// unreadable holds the kinds that the caller may not list, or that the hub does not serve.
	unreadable sets.Set[string]
}

// Report is the state of the part of the fleet that a FleetQuery selects.
type Report struct {
	Totals   Totals           `json:"totals"`
	Clusters []ClusterSummary `json:"clusters"`
	Targets  []TargetSummary  `json:"targets"`
	Releases []ReleaseSummary `json:"releases"`
	// Findings covers objects of every kind, with the worst first. A finding that only repeats another is left out,
	// such as a target's finding that its cluster is down.
	Findings []Finding `json:"findings"`
	// HubChecked is false if the shards' Leases could not be read. The hub may then have stopped without the report showing it.
	HubChecked bool `json:"hubChecked"`
}

// Settled reports whether no finding is Failing, Warning or Progressing.
func (r Report) Settled() bool {
	return len(r.Findings) == 0 || r.Findings[0].Health.Compare(Progressing) > 0
}

// Revision returns a string that changes when a cluster, a release's version or a finding changes.
func (r Report) Revision() string {
	var text strings.Builder
	for _, c := range r.Clusters {
		text.WriteString(c.Revision)
	}
	for _, release := range r.Releases {
		text.WriteString(release.Key() + release.Version + release.Digest)
	}
	for _, f := range r.Findings {
		text.WriteString(f.Object + f.Cause)
	}
	return fmt.Sprint(len(r.Clusters), text.String())
}

// BuildReport reads the selected objects and returns their Report.
// If the GitTargets cannot be listed, it returns the API server's error.
//
// Any other kind that the caller may not list is left out, and the query never asks for that kind again. From the second
// call on, reader may therefore be a cache, which would block while it tries to watch a forbidden kind.
func (q *FleetQuery) BuildReport(ctx context.Context, reader client.Reader, shards *ShardLeases) (Report, error) {
	fleet, err := q.listFleet(ctx, reader)
	if err != nil {
		return Report{}, err
	}
	report := Report{Targets: []TargetSummary{}, Findings: []Finding{}}
	fleet.Abandoned, report.HubChecked = shards.Abandoned(ctx, fleet)
	report.Releases, err = q.selectedReleases(ctx, reader, fleet)
	if err != nil {
		return Report{}, err
	}
	report.Clusters = q.selectedClusters(fleet, report.Releases)
	report.Totals = Sum(report.Clusters)

	for _, c := range report.Clusters {
		report.Targets = append(report.Targets, c.Targets...)
		report.Findings = append(report.Findings, c.Findings()...)
	}
	for _, release := range report.Releases {
		if release.Finding != nil {
			report.Findings = append(report.Findings, *release.Finding)
		}
	}
	others, err := q.otherFindings(ctx, reader, newShownTargets(fleet, report.Targets))
	report.Findings = append(report.Findings, others...)
	sortWorstFirst(report.Findings)
	return report, err
}

// listFleet lists the GitTargets in the query's namespace, and the ClusterProviders if the caller may list them.
func (q *FleetQuery) listFleet(ctx context.Context, reader client.Reader) (FleetObjects, error) {
	var targets v1alpha1.GitTargetList
	if err := reader.List(ctx, &targets, client.InNamespace(q.Namespace)); err != nil {
		return FleetObjects{}, err
	}
	var providers v1alpha1.ClusterProviderList
	if err := q.listIfReadable(ctx, reader, "ClusterProvider", &providers); err != nil {
		return FleetObjects{}, err
	}
	if q.unreadable.Has("ClusterProvider") && !q.Selector.Empty() {
		return FleetObjects{}, errors.New("a selector needs the right to list ClusterProviders")
	}
	return NewFleetObjects(providers.Items, targets.Items), nil
}

// selects reports whether a cluster matches the query's name and selector.
func (q *FleetQuery) selects(fleet FleetObjects, cluster string) bool {
	return (q.Cluster == "" || cluster == q.Cluster) && q.Selector.Matches(fleet.LabelsOf(cluster))
}

// selectedReleases returns the releases in the query's namespace that are on a selected cluster.
func (q *FleetQuery) selectedReleases(ctx context.Context, reader client.Reader, fleet FleetObjects) ([]ReleaseSummary, error) {
	objects, err := listReleases(func(kind string, list client.ObjectList) error {
		return q.listIfReadable(ctx, reader, kind, list, client.InNamespace(q.Namespace))
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(SummarizeReleases(objects), func(r ReleaseSummary) bool { return !q.selects(fleet, r.Cluster) }), nil
}

// selectedClusters returns the clusters that match the query.
// A query for one namespace selects only the clusters for which that namespace has a target or a release.
func (q *FleetQuery) selectedClusters(fleet FleetObjects, releases []ReleaseSummary) []ClusterSummary {
	withRelease := sets.New[string]()
	for _, release := range releases {
		withRelease.Insert(release.Cluster)
	}
	return slices.DeleteFunc(fleet.Clusters(), func(c ClusterSummary) bool {
		unusedByNamespace := q.Namespace != "" && c.TargetCount == 0 && !withRelease.Has(c.Name)
		return unusedByNamespace || !q.selects(fleet, c.Name)
	})
}

// listIfReadable lists the objects of a kind. It leaves the list empty if the caller may not list the kind,
// or if the hub is of an older version that lacks the kind.
func (q *FleetQuery) listIfReadable(
	ctx context.Context, reader client.Reader, kind string, list client.ObjectList, options ...client.ListOption,
) error {
	if q.unreadable.Has(kind) {
		return nil
	}
	err := reader.List(ctx, list, options...)
	if apierrors.IsForbidden(err) || apimeta.IsNoMatchError(err) {
		q.unreadable = q.unreadable.Union(sets.New(kind))
	} else if err != nil {
		return fmt.Errorf("list the objects of kind %s: %w", kind, err)
	}
	return nil
}

// shownTargets describes the GitTargets that a report already shows, so that other findings need not repeat theirs.
type shownTargets struct {
	// readyReasons holds the reason of each target's Ready condition.
	readyReasons map[client.ObjectKey]string
	// gitProviders holds the GitProviders that the targets use.
	gitProviders sets.Set[client.ObjectKey]
}

func newShownTargets(fleet FleetObjects, summaries []TargetSummary) shownTargets {
	keys := sets.New[client.ObjectKey]()
	for _, summary := range summaries {
		keys.Insert(client.ObjectKey{Namespace: summary.Namespace, Name: summary.Name})
	}
	shown := shownTargets{readyReasons: map[client.ObjectKey]string{}, gitProviders: sets.New[client.ObjectKey]()}
	for _, target := range fleet.Targets {
		if key := client.ObjectKeyFromObject(target); keys.Has(key) {
			shown.readyReasons[key] = conditions.GetReason(target, meta.ReadyCondition)
			shown.gitProviders.Insert(index.ProviderOf(target))
		}
	}
	return shown
}

// otherFindings returns the findings of the objects that a report has no list for, ordered by kind and then by name.
func (q *FleetQuery) otherFindings(ctx context.Context, reader client.Reader, shown shownTargets) ([]Finding, error) {
	inNamespace := client.InNamespace(q.Namespace)
	kinds := []struct {
		name  string
		list  client.ObjectList
		scope client.ListOption
	}{
		{"GitProvider", &v1alpha1.GitProviderList{}, inNamespace},
		{"FleetTarget", &v1alpha1.FleetTargetList{}, inNamespace},
		{v1alpha1.BundleReleaseKind, &v1alpha1.BundleReleaseList{}, inNamespace},
		{v1alpha1.ReleaseKind, &v1alpha1.ReleaseList{}, inNamespace},
		{v1alpha1.BlueprintKind, &v1alpha1.BlueprintList{}, inNamespace},
		{"ClusterPolicy", &v1alpha1.ClusterPolicyList{}, index.Everything},
		{"Wavefront", &v1alpha1.WavefrontList{}, index.Everything},
		{"WatchRule", &v1alpha1.WatchRuleList{}, inNamespace},
		{"ClusterWatchRule", &v1alpha1.ClusterWatchRuleList{}, index.Everything},
	}
	var findings []Finding
	for _, kind := range kinds {
		if err := q.listIfReadable(ctx, reader, kind.name, kind.list, kind.scope); err != nil {
			return nil, err
		}
		var ofKind []Finding
		// EachListItem cannot fail here: every list has items, and the callback returns no error.
		_ = apimeta.EachListItem(kind.list, func(item runtime.Object) error {
			object := item.(conditions.Getter)
			if q.includesFindingOf(object, shown) {
				name := kind.name + " " + path.Join(object.GetNamespace(), object.GetName())
				ofKind = append(ofKind, ObjectFindings(name, object.GetConditions())...)
			}
			return nil
		})
		slices.SortStableFunc(ofKind, func(a, b Finding) int { return strings.Compare(a.Object, b.Object) })
		findings = append(findings, ofKind...)
	}
	return findings, nil
}

// includesFindingOf reports whether the findings of an object belong in the report.
// A query that names or selects clusters includes only the rules of those clusters' targets.
func (q *FleetQuery) includesFindingOf(object conditions.Getter, shown shownTargets) bool {
	allClusters := q.Cluster == "" && q.Selector.Empty()
	// A query for one namespace leaves out cluster-scoped objects.
	inScope := allClusters && (q.Namespace == "" || object.GetNamespace() != "")
	reason := conditions.GetReason(object, meta.ReadyCondition)

	switch typed := object.(type) {
	case *v1alpha1.Release:
		// A Release that holds a module is already in Report.Releases.
		return allClusters && !holdsModule(typed)
	case *v1alpha1.Blueprint:
		// A Blueprint for one cluster is already in Report.Releases.
		return allClusters && typed.GetClusterName() == ""
	case *v1alpha1.WatchRule, *v1alpha1.ClusterWatchRule:
		// A rule with the same reason as its target adds nothing.
		targetReason, targetShown := shown.readyReasons[index.TargetOf(object)]
		return (targetShown || inScope) && reason != targetReason
	case *v1alpha1.GitProvider:
		// The targets of a GitProvider already report its failure, except for BranchNotAllowed, which may concern none of them.
		used := shown.gitProviders.Has(client.ObjectKeyFromObject(object))
		return allClusters && (!used || reason == v1alpha1.BranchNotAllowedReason)
	default:
		return inScope
	}
}
