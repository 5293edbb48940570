// Package overview answers, from the statuses on the hub alone, whether every cluster is recorded, and if not, why.
// The dashboard and tideway status share it, so they cannot disagree. It shows whatever it is given.
package overview

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

// FleetObjects is the objects that one person may see. They are not changed.
type FleetObjects struct {
	Providers map[string]*v1alpha1.ClusterProvider
	Targets   []*v1alpha1.GitTarget
	// Abandoned are the shards that nobody runs. What they last reported no longer holds.
	Abandoned sets.Set[shard.Name]
	Now       time.Time
}

// Cluster is a cluster and the sum of its targets.
type Cluster struct {
	Name   string `json:"name"`
	Health Health `json:"health"`
	// Finding is the worst there is, and nil for a healthy cluster.
	Finding *Finding            `json:"finding,omitempty"`
	Version string              `json:"version,omitempty"`
	Labels  map[string]string   `json:"labels,omitempty"`
	Shard   string              `json:"shard,omitempty"`
	Nodes   *v1alpha1.NodeCount `json:"nodes,omitempty"`
	Progress
	TargetCount int `json:"targetCount"`
	// Revision changes with the provider and with each of the targets.
	Revision string `json:"revision"`

	// Targets are sorted like clusters.
	Targets []Target `json:"-"`
	// ProviderFindings is what concerns the provider itself, with the worst first.
	ProviderFindings []Finding `json:"-"`
}

// Progress is how far Git is from a cluster.
type Progress struct {
	Objects      int          `json:"objects"`
	Pending      int          `json:"pending"`
	PendingSince *metav1.Time `json:"pendingSince,omitempty"`
	LastPush     *Push        `json:"lastPush,omitempty"`
}

// Push is the latest that the host has accepted from a target.
type Push struct {
	Target       string      `json:"target"`
	Commit       string      `json:"commit"`
	Time         metav1.Time `json:"time"`
	DelaySeconds float64     `json:"delaySeconds"`
}

// Delay returns how long the oldest pending change has waited or, with none, how long the last push took.
func (p Progress) Delay(now time.Time) (_ time.Duration, known bool) {
	switch {
	case p.PendingSince != nil:
		return max(now.Sub(p.PendingSince.Time), 0), true
	case p.LastPush != nil:
		return time.Duration(p.LastPush.DelaySeconds * float64(time.Second)), true
	default:
		return 0, false
	}
}

func (p *Progress) add(other Progress) {
	p.Objects, p.Pending = p.Objects+other.Objects, p.Pending+other.Pending
	if p.PendingSince == nil || other.PendingSince.Before(p.PendingSince) {
		p.PendingSince = other.PendingSince
	}
	if p.LastPush == nil || other.LastPush != nil && p.LastPush.Time.Before(&other.LastPush.Time) {
		p.LastPush = other.LastPush
	}
}

// Clusters returns every cluster that has a provider or a target, with the worst first and then by name.
func (f FleetObjects) Clusters() []Cluster {
	targets := map[string][]*v1alpha1.GitTarget{}
	for name := range f.Providers {
		targets[name] = nil
	}
	for _, target := range f.Targets {
		name := string(target.Spec.ClusterProviderRef.Name)
		targets[name] = append(targets[name], target)
	}
	clusters := make([]Cluster, 0, len(targets))
	for name := range targets {
		clusters = append(clusters, f.summarizeCluster(name, targets[name]))
	}
	slices.SortFunc(clusters, func(a, b Cluster) int { return cmp.Or(a.Health.Compare(b.Health), cmp.Compare(a.Name, b.Name)) })
	return clusters
}

func (f FleetObjects) summarizeCluster(name string, targets []*v1alpha1.GitTarget) Cluster {
	c, revision, attended := Cluster{Name: name, Health: Healthy, TargetCount: len(targets)}, uint64(0), true
	if provider, ok := f.Providers[name]; ok {
		c.Version, c.Labels, c.Shard, c.Nodes = provider.Status.KubernetesVersion, provider.Labels, string(shard.Of(provider)), provider.Status.Nodes
		attended = !f.Abandoned.Has(shard.Of(provider))
		c.ProviderFindings, revision = providerFindings(provider, attended), versionHash(provider)
	}
	for _, target := range targets {
		t := f.summarizeTarget(target)
		if !attended {
			t.markAbandoned(c.ProviderFindings[0])
		}
		c.add(t.Progress)
		c.Targets, revision = append(c.Targets, t), revision+versionHash(target)
	}
	slices.SortFunc(c.Targets, CompareTargets)

	findings := slices.Clone(c.ProviderFindings)
	if len(targets) == 0 {
		findings = append(findings, Finding{
			Health: Unmirrored, Step: PolicyStep, Object: "ClusterProvider " + name, Reason: "NoTargets",
			Cause: "no GitTarget that you can see mirrors this cluster", Fix: "create a GitTarget for it, or a FleetTarget that selects it",
		})
	} else if worst := c.Targets[0].Finding; worst != nil {
		findings = append(findings, *worst)
	}
	c.Finding = worstFinding(findings)
	if c.Finding != nil {
		c.Health = c.Finding.Health
	}
	c.Revision = fmt.Sprintf("%x", revision)
	return c
}

func versionHash(object metav1.Object) uint64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, object.GetUID(), object.GetResourceVersion())
	return hash.Sum64()
}

// Totals sum up some clusters.
type Totals struct {
	Clusters int            `json:"clusters"`
	ByHealth map[Health]int `json:"byHealth"`
	Targets  int            `json:"targets"`
	Objects  int            `json:"objects"`
	Pending  int            `json:"pending"`
}

// Sum returns the totals of clusters.
func Sum(clusters []Cluster) Totals {
	totals := Totals{Clusters: len(clusters), ByHealth: map[Health]int{}}
	for _, c := range clusters {
		totals.ByHealth[c.Health]++
		totals.Targets, totals.Objects, totals.Pending = totals.Targets+c.TargetCount, totals.Objects+c.Objects, totals.Pending+c.Pending
	}
	return totals
}
