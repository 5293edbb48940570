// Package overview works out whether every cluster is mirrored and every release is delivered, and if not, why.
//
// It reads only the statuses of objects on the hub. The dashboard, tideway status and the metrics all use it, so they
// cannot disagree. The package checks no permissions: a caller passes in only the objects that its user may see.
package overview

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

// FleetObjects holds the ClusterProviders and GitTargets that one user may see.
// The objects may belong to a cache, so this package never changes them.
type FleetObjects struct {
	Providers map[string]*v1alpha1.ClusterProvider
	Targets   []*v1alpha1.GitTarget
	// Abandoned names the shards that no replica runs. The statuses that those shards last wrote are out of date.
	Abandoned sets.Set[shard.Name]
	Now       time.Time
}

// ClusterSummary sums up the state of one cluster: its ClusterProvider and all GitTargets that mirror it.
type ClusterSummary struct {
	Name   string      `json:"name"`
	Health HealthState `json:"health"`
	// Finding is the worst finding of the provider and the targets. It is nil for a healthy cluster.
	Finding *Finding            `json:"finding,omitempty"`
	Version string              `json:"version,omitempty"`
	Labels  map[string]string   `json:"labels,omitempty"`
	Shard   string              `json:"shard,omitempty"`
	Nodes   *v1alpha1.NodeCount `json:"nodes,omitempty"`
	MirrorProgress
	TargetCount int `json:"targetCount"`
	// Revision changes whenever the provider or one of the targets changes.
	Revision string `json:"revision"`

	// Targets are sorted with the worst first, and then by namespace and name.
	Targets []TargetSummary `json:"-"`
	// ProviderFindings are the findings about the ClusterProvider itself, with the worst first.
	ProviderFindings []Finding `json:"-"`
}

// MirrorProgress tells how many objects are mirrored, and how far Git lags behind the cluster.
type MirrorProgress struct {
	Objects      int          `json:"objects"`
	Pending      int          `json:"pending"`
	PendingSince *metav1.Time `json:"pendingSince,omitempty"`
	LastPush     *Push        `json:"lastPush,omitempty"`
	// OpenPullRequests counts the pull requests that wait for a review.
	OpenPullRequests int `json:"openPullRequests"`
}

// Push describes the latest push of a GitTarget that the Git host has accepted.
type Push struct {
	Target       string      `json:"target"`
	Commit       string      `json:"commit"`
	Time         metav1.Time `json:"time"`
	DelaySeconds float64     `json:"delaySeconds"`
}

// Delay returns how long the oldest pending change has waited. If no change is pending, it returns the delay of the
// last push. The delay is not known if nothing is pending and nothing has been pushed.
func (p MirrorProgress) Delay(now time.Time) (_ time.Duration, known bool) {
	switch {
	case p.PendingSince != nil:
		return max(now.Sub(p.PendingSince.Time), 0), true
	case p.LastPush != nil:
		return time.Duration(p.LastPush.DelaySeconds * float64(time.Second)), true
	default:
		return 0, false
	}
}

// add sums the counts, and keeps the oldest pending time and the newest push.
func (p *MirrorProgress) add(other MirrorProgress) {
	p.Objects += other.Objects
	p.Pending += other.Pending
	p.OpenPullRequests += other.OpenPullRequests
	if p.PendingSince == nil || other.PendingSince.Before(p.PendingSince) {
		p.PendingSince = other.PendingSince
	}
	if p.LastPush == nil || other.LastPush != nil && p.LastPush.Time.Before(&other.LastPush.Time) {
		p.LastPush = other.LastPush
	}
}

// Clusters returns every cluster that has a provider or a target, with the worst first and then by name.
func (f FleetObjects) Clusters() []ClusterSummary {
	targets := map[string][]*v1alpha1.GitTarget{}
	for name := range f.Providers {
		targets[name] = nil
	}
	for _, target := range f.Targets {
		name := string(target.Spec.ClusterProviderRef.Name)
		targets[name] = append(targets[name], target)
	}
	clusters := make([]ClusterSummary, 0, len(targets))
	for name := range targets {
		clusters = append(clusters, f.summarizeCluster(name, targets[name]))
	}
	slices.SortFunc(clusters, func(a, b ClusterSummary) int { return cmp.Or(a.Health.Compare(b.Health), cmp.Compare(a.Name, b.Name)) })
	return clusters
}

// summarizeCluster sums up one cluster. Its ClusterProvider may be missing, or hidden from the user.
func (f FleetObjects) summarizeCluster(name string, targets []*v1alpha1.GitTarget) ClusterSummary {
	c := ClusterSummary{Name: name, Health: Healthy, TargetCount: len(targets)}
	// The revision is a sum of hashes, so that the order of the targets does not matter.
	var revision uint64
	abandoned := false
	if provider, ok := f.Providers[name]; ok {
		abandoned = f.Abandoned.Has(shard.Of(provider))
		c.Version = provider.Status.KubernetesVersion
		c.Labels = provider.Labels
		c.Shard = string(shard.Of(provider))
		c.Nodes = provider.Status.Nodes
		c.ProviderFindings = providerFindings(provider, abandoned)
		revision = versionHash(provider)
	}
	for _, target := range targets {
		summary := f.summarizeTarget(target)
		if abandoned {
			// The provider's first finding says that the shard is not running.
			summary.markAbandoned(c.ProviderFindings[0])
		}
		c.add(summary.MirrorProgress)
		c.Targets = append(c.Targets, summary)
		revision += versionHash(target)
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

// Findings returns the findings of a cluster's provider and targets.
// A target's finding is left out if it only repeats a finding of the provider.
func (c ClusterSummary) Findings() []Finding {
	findings := slices.Clone(c.ProviderFindings)
	if c.TargetCount == 0 && len(findings) == 0 {
		// The cluster's only finding is that no target mirrors it.
		return append(findings, *c.Finding)
	}
	for _, target := range c.Targets {
		for _, finding := range target.Findings {
			repeatsProvider := finding.Step == ClusterStep && hasReason(c.ProviderFindings, finding.Reason)
			if !repeatsProvider {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// labelTerm matches a search word of the form key=value or key!=value.
var labelTerm = regexp.MustCompile(`^([^!=]+)(!?)=(.+)$`)

// Matches reports whether the cluster matches every word of a search. A word with = or != tests a label. Any other word
// must occur in the cluster's name, version, health, reason or labels. The dashboard's fleet.js has the same rules.
func (c ClusterSummary) Matches(search string) bool {
	parts := []string{c.Name, c.Version, string(c.Health), cmp.Or(c.Finding, &Finding{}).Reason}
	for key, value := range c.Labels {
		parts = append(parts, key+"="+value)
	}
	text := strings.ToLower(strings.Join(parts, " "))
	matchesWord := func(word string) bool {
		term := labelTerm.FindStringSubmatch(word)
		if term == nil {
			return strings.Contains(text, strings.ToLower(word))
		}
		key, negation, value := term[1], term[2], term[3]
		if negation != "" {
			return c.Labels[key] != value
		}
		return c.Labels[key] == value
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(search, ",", " ")) {
		if !matchesWord(word) {
			return false
		}
	}
	return true
}

// versionHash returns a number that changes whenever the object is updated or created again.
func versionHash(object metav1.Object) uint64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, object.GetUID(), object.GetResourceVersion())
	return hash.Sum64()
}

// Totals holds the sums over a list of clusters.
type Totals struct {
	Clusters         int                 `json:"clusters"`
	ByHealth         map[HealthState]int `json:"byHealth"`
	Targets          int                 `json:"targets"`
	Objects          int                 `json:"objects"`
	Pending          int                 `json:"pending"`
	OpenPullRequests int                 `json:"openPullRequests"`
}

// Sum returns the totals of clusters.
func Sum(clusters []ClusterSummary) Totals {
	totals := Totals{Clusters: len(clusters), ByHealth: map[HealthState]int{}}
	for _, c := range clusters {
		totals.ByHealth[c.Health]++
		totals.Targets += c.TargetCount
		totals.Objects += c.Objects
		totals.Pending += c.Pending
		totals.OpenPullRequests += c.OpenPullRequests
	}
	return totals
}
