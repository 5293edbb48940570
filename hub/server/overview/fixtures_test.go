package overview

import (
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

var testNow = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: testNow.Add(-d)} }

func isTrue(conditionType string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: conditionType}
}

func isFalse(conditionType, reason string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason}
}

func isUnknown(conditionType, reason string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reason}
}

func notReady(reason string) metav1.Condition { return isFalse(meta.ReadyCondition, reason) }

// providerWith returns a Ready ClusterProvider, with the given conditions added or replaced.
func providerWith(name string, changed ...metav1.Condition) *v1alpha1.ClusterProvider {
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, c := range append([]metav1.Condition{isTrue(meta.ReadyCondition)}, changed...) {
		apimeta.SetStatusCondition(&provider.Status.Conditions, c)
	}
	return provider
}

// targetWith returns a healthy GitTarget in the namespace shop, with the given conditions added or replaced.
func targetWith(name, cluster string, changed ...metav1.Condition) *v1alpha1.GitTarget {
	target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	target.Spec.ClusterProviderRef.Name = v1alpha1.ObjectName(cluster)
	target.Spec.ProviderRef.Name = "repo"
	healthy := []metav1.Condition{
		isTrue(meta.ReadyCondition), isTrue(v1alpha1.ValidatedCondition), isTrue(v1alpha1.SourceClusterReachableCondition),
		isTrue(v1alpha1.StreamsRunningCondition), isTrue(v1alpha1.PushedCondition), isTrue(v1alpha1.CompleteCondition),
	}
	for _, c := range append(healthy, changed...) {
		apimeta.SetStatusCondition(&target.Status.Conditions, c)
	}
	return target
}

func moduleRelease(name, cluster string, all ...metav1.Condition) *v1alpha1.ModuleRelease {
	release := &v1alpha1.ModuleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	release.Spec.ClusterProviderRef.Name = v1alpha1.ObjectName(cluster)
	release.Status.Conditions = all
	return release
}

func fleetWith(providers []*v1alpha1.ClusterProvider, targets ...*v1alpha1.GitTarget) FleetObjects {
	fleet := FleetObjects{Providers: map[string]*v1alpha1.ClusterProvider{}, Targets: targets, Now: testNow}
	for _, provider := range providers {
		fleet.Providers[provider.Name] = provider
	}
	return fleet
}

// brief returns "Health Step Reason" for each finding.
func brief(findings []Finding) []string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%s %s %s", f.Health, f.Step, f.Reason))
	}
	return lines
}
