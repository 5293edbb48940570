package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
)

type clusterList struct {
	resultPage[overview.ClusterSummary]
	// Totals covers all clusters that the filters select, not only this page.
	Totals overview.Totals `json:"totals"`
}

// healthRank returns the position of a health state, with the worst first, or -1 for an unknown state.
func healthRank(health overview.HealthState) int { return slices.Index(overview.HealthStates, health) }

func listClusters(_ context.Context, v *userView, p *requestParams) (clusterList, error) {
	search := p.text("search")
	health := overview.HealthState(p.text("health"))
	selector := p.selector()
	paging := p.pageRequest(500, 5000)
	if health != "" && healthRank(health) < 0 {
		p.fail("health must be one of %v", overview.HealthStates)
	}
	if err := p.validate(); err != nil {
		return clusterList{}, err
	}
	clusters := slices.DeleteFunc(v.Clusters(), func(c overview.ClusterSummary) bool {
		matches := (health == "" || c.Health == health) && selector.Matches(labels.Set(c.Labels)) && (search == "" || c.Matches(search))
		return !matches
	})
	return clusterList{
		resultPage: paginate(clusters, paging, func(c overview.ClusterSummary) string { return fmt.Sprint(healthRank(c.Health), "/", c.Name) }),
		Totals:     overview.Sum(clusters),
	}, nil
}

type clusterDetail struct {
	overview.ClusterSummary
	// Findings holds only the findings about the ClusterProvider. Each target has its own.
	Findings            []overview.Finding `json:"findings"`
	Conditions          []metav1.Condition `json:"conditions"`
	ClusterID           string             `json:"clusterID,omitempty"`
	CredentialExpiresAt *metav1.Time       `json:"credentialExpiresAt,omitempty"`
}

func getCluster(_ context.Context, v *userView, p *requestParams) (clusterDetail, error) {
	if err := p.validate(); err != nil {
		return clusterDetail{}, err
	}
	c, err := v.cluster(p.path("name"))
	if err != nil {
		return clusterDetail{}, err
	}
	detail := clusterDetail{ClusterSummary: c, Findings: append([]overview.Finding{}, c.ProviderFindings...), Conditions: []metav1.Condition{}}
	if provider, ok := v.Providers[c.Name]; ok {
		detail.Conditions = append(detail.Conditions, provider.Status.Conditions...)
		detail.ClusterID = provider.Status.ClusterID
		detail.CredentialExpiresAt = provider.Status.CredentialExpiresAt
	}
	return detail, nil
}

func listTargets(_ context.Context, v *userView, p *requestParams) (resultPage[overview.TargetSummary], error) {
	cluster := p.text("cluster")
	namespace := p.text("namespace")
	paging := p.pageRequest(100, 1000)
	if err := p.validate(); err != nil {
		return resultPage[overview.TargetSummary]{}, err
	}
	var targets []overview.TargetSummary
	for _, c := range v.Clusters() {
		for _, target := range c.Targets {
			if (cluster == "" || c.Name == cluster) && (namespace == "" || target.Namespace == namespace) {
				targets = append(targets, target)
			}
		}
	}
	slices.SortFunc(targets, overview.CompareTargets)
	sortKey := func(t overview.TargetSummary) string {
		return fmt.Sprint(healthRank(t.Health), "/", t.Namespace, "\x00", t.Name)
	}
	return paginate(targets, paging, sortKey), nil
}

type targetDetail struct {
	overview.TargetSummary
	Conditions []metav1.Condition `json:"conditions"`
	// Repository is set only if the user may list GitProviders. Rules holds only the kinds of rule that the user may list.
	Repository string        `json:"repository,omitempty"`
	Rules      []ruleSummary `json:"rules"`
}

// ruleSummary is a WatchRule or a ClusterWatchRule of a target. Its Finding is nil if the rule is Ready.
type ruleSummary struct {
	Kind    string            `json:"kind"`
	Name    string            `json:"name"`
	Finding *overview.Finding `json:"finding,omitempty"`
}

func getTarget(ctx context.Context, v *userView, p *requestParams) (detail targetDetail, _ error) {
	if err := p.validate(); err != nil {
		return detail, err
	}
	target, err := v.target(p.path("namespace"), p.path("name"))
	if err != nil {
		return detail, err
	}
	// The view has a cluster for each of its targets, so neither lookup can fail.
	c, _ := v.cluster(string(target.Spec.ClusterProviderRef.Name))
	i := slices.IndexFunc(c.Targets, func(t overview.TargetSummary) bool { return t.Namespace == target.Namespace && t.Name == target.Name })
	detail.TargetSummary = c.Targets[i]
	detail.Conditions = append([]metav1.Condition{}, target.Status.Conditions...)
	detail.Rules = []ruleSummary{}

	var (
		providers    v1alpha1.GitProviderList
		rules        v1alpha1.WatchRuleList
		clusterRules v1alpha1.ClusterWatchRuleList
		ofTarget     = index.WithTarget(client.ObjectKeyFromObject(target))
	)
	if err := errors.Join(
		v.listIfAllowed(ctx, access.ListPermission("gitproviders", target.Namespace), &providers, client.InNamespace(target.Namespace)),
		v.listIfAllowed(ctx, access.ListPermission("watchrules", target.Namespace), &rules, ofTarget),
		v.listIfAllowed(ctx, access.ListPermission("clusterwatchrules", ""), &clusterRules, ofTarget),
	); err != nil {
		return detail, err
	}
	for _, provider := range providers.Items {
		if url, err := git.ParseURL(provider.Spec.URL); err == nil && provider.Name == string(target.Spec.ProviderRef.Name) {
			detail.Repository = url.String()
		}
	}
	add := func(kind, name string, conditions []metav1.Condition) {
		detail.Rules = append(detail.Rules, ruleSummary{Kind: kind, Name: name, Finding: overview.ReadyFinding(kind+" "+name, conditions)})
	}
	for _, r := range rules.Items {
		add("WatchRule", r.Name, r.Status.Conditions)
	}
	for _, r := range clusterRules.Items {
		add("ClusterWatchRule", r.Name, r.Status.Conditions)
	}
	// The kinds are in descending order, which puts WatchRules before ClusterWatchRules.
	slices.SortFunc(detail.Rules, func(a, b ruleSummary) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name)) })
	return detail, nil
}
