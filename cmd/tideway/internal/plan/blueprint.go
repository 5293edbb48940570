package plan

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/apply"
)

// ReportedLayer is what would happen to one layer of a Blueprint. Action is empty if the layer stays as it is.
type ReportedLayer struct {
	Name      string       `json:"name"`
	DependsOn []string     `json:"dependsOn,omitempty"`
	Action    apply.Action `json:"action,omitempty"`
}

// planBlueprint returns a plan for each of a Blueprint's clusters.
func (p ReleasePlanner) planBlueprint(ctx context.Context, b *v1alpha1.Blueprint) ([]ClusterPlan, error) {
	if err := blueprint.Validate(b); err != nil {
		return nil, err
	}
	providers, err := p.clustersOf(ctx, b)
	if err != nil {
		return nil, err
	}
	var plans []ClusterPlan
	for _, provider := range providers {
		plan := ClusterPlan{Release: blueprint.OwnerOf(b).String(), Cluster: provider.Name, Changes: []ReportedChange{}}
		if err := p.dryRunBlueprint(ctx, &plan, b, provider); err != nil {
			plan.Error = phrase.Line(err.Error())
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// clustersOf returns the cluster that a Blueprint names or the clusters that it selects, without any that the user has left out.
func (p ReleasePlanner) clustersOf(ctx context.Context, b *v1alpha1.Blueprint) ([]*v1alpha1.ClusterProvider, error) {
	name := b.GetClusterName()
	if name == "" {
		return p.selectedClusters(ctx, b.Namespace,
			func(all []v1alpha1.ClusterProvider, tenant policy.Tenant, policies []v1alpha1.ClusterPolicy) []*v1alpha1.ClusterProvider {
				return policy.Deliverable(*b.Spec.ClusterSelector, all, tenant, policies)
			})
	}
	if !p.includesCluster(name) {
		return nil, nil
	}
	provider := &v1alpha1.ClusterProvider{}
	if err := p.Hub.Get(ctx, client.ObjectKey{Name: name}, provider); err != nil {
		return nil, fmt.Errorf("read the cluster's labels: %w", err)
	}
	return []*v1alpha1.ClusterProvider{provider}, nil
}

// dryRunBlueprint fills in the plan for one cluster. The version and the approval may be set despite an error.
func (p ReleasePlanner) dryRunBlueprint(ctx context.Context, plan *ClusterPlan, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider) error {
	account := p.accountOrDefault(b.Spec.ServiceAccountName)
	desired, err := blueprint.Resolve(b, provider, account)
	if err != nil {
		return err
	}
	connection, _, err := p.connect(ctx, provider.Name, blueprint.OwnerOf(b), account)
	if err != nil {
		return err
	}
	dryRun, err := desired.Plan(ctx, p.Hub, connection, p.Destroy)
	plan.Version = dryRun.Version
	plan.Approval = dryRun.Approval
	if err != nil {
		return err
	}
	plan.addSteps(dryRun)
	return nil
}

// addSteps lists each layer, each object that would change, and after a pruned layer the objects that would be deleted with it.
func (plan *ClusterPlan) addSteps(dryRun blueprint.PlatformDryRun) {
	for _, step := range dryRun.Steps {
		if step.IsLayer {
			plan.Layers = append(plan.Layers, ReportedLayer{Name: step.Name, DependsOn: step.DependsOn, Action: step.Action})
		}
		if step.Action != "" {
			plan.Changes = append(plan.Changes, describeChange(step.PlannedChange, dryRun.Hide))
		}
		for _, id := range step.Objects {
			plan.Changes = append(plan.Changes, ReportedChange{Action: apply.Prune, Object: dryRun.Hide(id.String()), Layer: step.Name})
		}
	}
}
