package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// fleetFixture writes the hub objects and the Git history of a fleet whose clusters do not exist. The objects belong to a shard that
// no hub runs, so nothing overwrites their statuses.
type fleetFixture struct {
	hub    *fleet.Cluster
	git    *fleet.GitServer
	size   int
	random *rand.Rand
}

var (
	environments = []string{"prod", "prod", "staging", "edge"}
	regions      = []string{"eu-west", "us-east", "ap-south", "eu-north", "us-west"}
)

func clusterName(i int) string {
	return fmt.Sprintf("%s-%s-%d", environments[i%len(environments)], regions[i%len(regions)], i+1)
}

const gitProvider = `
{apiVersion: v1, kind: Namespace, metadata: {name: platform}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: platform, name: git}, stringData: {password: %q}}
---
apiVersion: tideway.dev/v1alpha1
kind: GitProvider
metadata: {namespace: platform, name: fleet}
spec: {url: %q, secretRef: {name: git}, allowedBranches: [main]}
`

func (f fleetFixture) write(ctx context.Context) error {
	if _, err := f.hub.Kubectl(ctx, "---"+fmt.Sprintf(gitProvider, f.git.Password, f.git.URL), "create", "-f", "-"); err != nil {
		return err
	}
	pushes, err := f.writeHistory(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range f.size {
		provider, target := f.objects(i, pushes[clusterName(i)])
		group.Go(func() error { return f.create(ctx, provider, target) })
	}
	return group.Wait()
}

func (f fleetFixture) create(ctx context.Context, provider *v1alpha1.ClusterProvider, target *v1alpha1.GitTarget) error {
	providerStatus, targetStatus := *provider.Status.DeepCopy(), *target.Status.DeepCopy()
	if err := f.hub.Client.Create(ctx, provider); err != nil {
		return err
	} else if err := f.hub.Client.Create(ctx, target); err != nil {
		return err
	}
	provider.Status, target.Status = providerStatus, targetStatus
	if err := f.hub.Client.Status().Update(ctx, provider); err != nil {
		return err
	}
	return f.hub.Client.Status().Update(ctx, target)
}

func (f fleetFixture) objects(i int, last lastPush) (*v1alpha1.ClusterProvider, *v1alpha1.GitTarget) {
	name, nodes := clusterName(i), 3+f.random.Int32N(40)
	provider := &v1alpha1.ClusterProvider{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			"env": environments[i%len(environments)], "region": regions[i%len(regions)], "tideway.dev/shard": "fixture",
		}},
		Spec:   v1alpha1.ClusterProviderSpec{KubeConfig: &v1alpha1.KubeConfig{}, AllowedNamespaces: fleet.NamespacesNamed("platform")},
		Status: v1alpha1.ClusterProviderStatus{KubernetesVersion: []string{"v1.36.3", "v1.36.3", "v1.35.6"}[i%3], Nodes: &v1alpha1.NodeCount{Ready: nodes, Total: nodes}},
	}
	provider.Spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(name)
	target := &v1alpha1.GitTarget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "platform", Name: name},
		Spec: v1alpha1.GitTargetSpec{
			ProviderRef: v1alpha1.GitProviderReference{Name: "fleet"}, ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(name)},
			Branch: "main", Path: "clusters/" + name,
		},
		Status: v1alpha1.GitTargetStatus{
			Objects: 200 + f.random.Int32N(3000), Streams: &v1alpha1.StreamsStatus{Total: 42, Ready: 42},
			LastCommit: last.commit, LastPushTime: &metav1.Time{Time: last.time}, LastDelay: &metav1.Duration{Duration: time.Duration(1000+f.random.IntN(5000)) * time.Millisecond},
		},
	}
	provider.Status.Conditions = trueConditions(meta.ReadyCondition, v1alpha1.ReachableCondition)
	target.Status.Conditions = trueConditions(meta.ReadyCondition, v1alpha1.CompleteCondition, v1alpha1.ValidatedCondition, v1alpha1.PushedCondition,
		v1alpha1.StreamsRunningCondition, v1alpha1.SourceClusterReachableCondition, v1alpha1.ClusterProviderReadyCondition)
	addFault(i, provider, target)
	return provider, target
}

// trueConditions returns conditions of these types that have been True for three days.
func trueConditions(types ...string) (conditions []metav1.Condition) {
	for _, conditionType := range types {
		conditions = append(conditions, metav1.Condition{
			Type: conditionType, Status: metav1.ConditionTrue, Reason: meta.SucceededReason, ObservedGeneration: 1,
			LastTransitionTime: metav1.NewTime(time.Now().Add(-72 * time.Hour)),
		})
	}
	return conditions
}

// setFalse sets the conditions of these types to False, as of seven minutes ago.
func setFalse(conditions []metav1.Condition, reason, message string, types ...string) {
	for i, c := range conditions {
		if slices.Contains(types, c.Type) {
			c.Status, c.Reason, c.Message, c.LastTransitionTime = metav1.ConditionFalse, reason, message, metav1.NewTime(time.Now().Add(-7*time.Minute))
			conditions[i] = c
		}
	}
}

// unreachable, incomplete and pushFailing are the indexes of the first clusters with those faults. The faults repeat every
// faultsEvery clusters.
const unreachable, incomplete, pushFailing, faultsEvery = 1, 2, 17, 150

func addFault(i int, provider *v1alpha1.ClusterProvider, target *v1alpha1.GitTarget) {
	switch s := &target.Status; i % faultsEvery {
	case unreachable:
		const message = "cannot reach the cluster: connection refused; check the cluster, and the network between it and the hub"
		setFalse(provider.Status.Conditions, v1alpha1.ClusterUnreachableReason, message, meta.ReadyCondition, v1alpha1.ReachableCondition)
		setFalse(s.Conditions, v1alpha1.ClusterUnreachableReason, message, meta.ReadyCondition, v1alpha1.CompleteCondition,
			v1alpha1.StreamsRunningCondition, v1alpha1.SourceClusterReachableCondition, v1alpha1.ClusterProviderReadyCondition)
		s.Streams.Ready = 0
	case incomplete:
		setFalse(s.Conditions, v1alpha1.ObjectsSkippedReason, "2 objects are skipped: set spec.encryption for sensitive objects", v1alpha1.CompleteCondition)
		s.Skipped, s.SkippedObjects = 2, []string{"secrets shop/database", "secrets shop/payments"}
		s.Diverged, s.DivergedObjects = 1, []string{"deployments.apps shop/web"}
	case pushFailing:
		setFalse(s.Conditions, v1alpha1.PushFailedReason, "cannot push: the host answers 503 Service Unavailable",
			meta.ReadyCondition, v1alpha1.CompleteCondition, v1alpha1.PushedCondition)
		s.Pending, s.PendingSince = 14, new(metav1.NewTime(time.Now().Add(-7*time.Minute)))
	}
}
