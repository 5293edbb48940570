package overview

import (
	"cmp"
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

// Inquiry is a question about the fleet, put to the hub's API server with the rights of whoever asks.
type Inquiry struct {
	// Namespace limits it to the targets there, and their clusters. It may be empty, and so may Cluster.
	Namespace, Cluster string
	Selector           labels.Selector

	// unreadable are the kinds that turned out not to be readable.
	unreadable sets.Set[string]
}

// Report is the answer to an Inquiry.
type Report struct {
	Totals   Totals    `json:"totals"`
	Clusters []Cluster `json:"clusters"`
	Targets  []Target  `json:"targets"`
	Releases []Release `json:"releases"`
	// Findings are those of every kind, with the worst first. What only repeats another is left out.
	Findings []Finding `json:"findings"`
	// HubChecked is false if the report would be the same with a hub that has stopped.
	HubChecked bool `json:"hubChecked"`
}

// Settled reports whether nothing fails, warns or is still on its way.
func (r Report) Settled() bool {
	return len(r.Findings) == 0 || r.Findings[0].Health.Compare(Progressing) > 0
}

// Revision changes when the report does.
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

// Ask returns an error from the API server if the targets cannot be listed. It does without the other kinds where
// they are forbidden, and asks for those no more, so that reader may be a cache from the second time on.
func (q *Inquiry) Ask(ctx context.Context, reader client.Reader, shards *Shards) (Report, error) {
	var (
		targets   v1alpha1.GitTargetList
		providers v1alpha1.ClusterProviderList
	)
	if err := reader.List(ctx, &targets, client.InNamespace(q.Namespace)); err != nil {
		return Report{}, err
	}
	if err := q.listIfReadable(ctx, reader, "ClusterProvider", &providers); err != nil {
		return Report{}, err
	} else if q.unreadable.Has("ClusterProvider") && !q.Selector.Empty() {
		return Report{}, errors.New("a selector needs the right to list ClusterProviders")
	}
	fleet := NewFleetObjects(providers.Items, targets.Items)
	abandoned, checked := shards.Abandoned(ctx, fleet)
	fleet.Abandoned = abandoned

	releases, err := q.releases(ctx, reader, fleet)
	if err != nil {
		return Report{}, err
	}
	delivered := sets.New[string]()
	for _, release := range releases {
		delivered.Insert(release.Cluster)
	}
	r := Report{Releases: releases, HubChecked: checked, Targets: []Target{}, Findings: []Finding{}, Clusters: slices.DeleteFunc(fleet.Clusters(), func(c Cluster) bool {
		return q.Cluster != "" && c.Name != q.Cluster || q.Namespace != "" && c.TargetCount == 0 && !delivered.Has(c.Name) || !q.Selector.Matches(labels.Set(c.Labels))
	})}
	shown := sets.New[client.ObjectKey]()
	for _, c := range r.Clusters {
		r.Targets, r.Findings = append(r.Targets, c.Targets...), append(r.Findings, c.Findings()...)
		for _, t := range c.Targets {
			shown.Insert(client.ObjectKey{Namespace: t.Namespace, Name: t.Name})
		}
	}
	for _, release := range releases {
		if release.Finding != nil {
			r.Findings = append(r.Findings, *release.Finding)
		}
	}
	others, err := q.others(ctx, reader, slices.DeleteFunc(fleet.Targets, func(t *v1alpha1.GitTarget) bool { return !shown.Has(client.ObjectKeyFromObject(t)) }))
	r.Totals, r.Findings = Sum(r.Clusters), append(r.Findings, others...)
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.Health.Compare(b.Health) })
	return r, err
}

func (q *Inquiry) releases(ctx context.Context, reader client.Reader, fleet FleetObjects) ([]Release, error) {
	all, err := listReleases(func(kind string, list client.ObjectList) error {
		return q.listIfReadable(ctx, reader, kind, list, client.InNamespace(q.Namespace))
	})
	return slices.DeleteFunc(SummarizeReleases(all), func(r Release) bool {
		return q.Cluster != "" && r.Cluster != q.Cluster || !q.Selector.Matches(labels.Set(cmp.Or(fleet.Providers[r.Cluster], &v1alpha1.ClusterProvider{}).Labels))
	}), err
}

// Findings returns those of a cluster and its targets, less those in which a target repeats its provider.
func (c Cluster) Findings() []Finding {
	findings := slices.Clone(c.ProviderFindings)
	if c.TargetCount == 0 && len(findings) == 0 {
		return append(findings, *c.Finding)
	}
	for _, t := range c.Targets {
		for _, f := range t.Findings {
			if f.Step != ClusterStep || !slices.ContainsFunc(c.ProviderFindings, func(own Finding) bool { return own.Reason == f.Reason }) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

func (q *Inquiry) listIfReadable(ctx context.Context, reader client.Reader, kind string, list client.ObjectList, options ...client.ListOption) error {
	if q.unreadable.Has(kind) {
		return nil
	}
	err := reader.List(ctx, list, options...)
	// An earlier hub lacks some kinds.
	if apierrors.IsForbidden(err) || apimeta.IsNoMatchError(err) {
		q.unreadable = q.unreadable.Union(sets.New(kind))
	} else if err != nil {
		return fmt.Errorf("list the objects of kind %s: %w", kind, err)
	}
	return nil
}

// others returns the findings of the other kinds. Where clusters were chosen, those are the rules of their targets.
func (q *Inquiry) others(ctx context.Context, reader client.Reader, targets []*v1alpha1.GitTarget) (findings []Finding, _ error) {
	ready, providers := map[client.ObjectKey]string{}, sets.New[client.ObjectKey]()
	for _, t := range targets {
		ready[client.ObjectKeyFromObject(t)] = conditions.GetReason(t, meta.ReadyCondition)
		providers.Insert(index.ProviderOf(t))
	}
	everything, inNamespace := q.Cluster == "" && q.Selector.Empty(), client.InNamespace(q.Namespace)
	concerns := func(object conditions.Getter) bool {
		switch o := object.(type) {
		case *v1alpha1.Release:
			return everything && !holdsModule(o)
		case *v1alpha1.Blueprint:
			return everything && o.GetClusterName() == ""
		case *v1alpha1.WatchRule, *v1alpha1.ClusterWatchRule:
			reason, shown := ready[index.TargetOf(object)]
			return (shown || everything && (q.Namespace == "" || object.GetNamespace() != "")) && reason != conditions.GetReason(object, meta.ReadyCondition)
		case *v1alpha1.GitProvider:
			// Its targets say what is wrong with it, unless that concerns none of them.
			key := client.ObjectKeyFromObject(object)
			return everything && (!providers.Has(key) || conditions.GetReason(object, meta.ReadyCondition) == v1alpha1.BranchNotAllowedReason)
		default:
			return everything && (q.Namespace == "" || object.GetNamespace() != "")
		}
	}
	for _, kind := range []struct {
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
	} {
		if err := q.listIfReadable(ctx, reader, kind.name, kind.list, kind.scope); err != nil {
			return nil, err
		}
		first := len(findings)
		_ = apimeta.EachListItem(kind.list, func(item runtime.Object) error {
			object := item.(conditions.Getter)
			if f := ReadyFinding(kind.name+" "+path.Join(object.GetNamespace(), object.GetName()), object.GetConditions()); f != nil && concerns(object) {
				findings = append(findings, *f)
			}
			return nil
		})
		slices.SortFunc(findings[first:], func(a, b Finding) int { return strings.Compare(a.Object, b.Object) })
	}
	return findings, nil
}
