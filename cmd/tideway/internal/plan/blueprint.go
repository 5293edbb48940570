package plan

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/apply"
)

// Layer is one of a Blueprint. It has no Action if it stays as it is.
type Layer struct {
	Name      string       `json:"name"`
	DependsOn []string     `json:"dependsOn,omitempty"`
	Action    apply.Action `json:"action,omitempty"`
}

func (p Planner) ofBlueprint(ctx context.Context, b *v1alpha1.Blueprint) (plans []Plan, _ error) {
	if err := blueprint.Validate(b); err != nil {
		return nil, err
	}
	providers, err := p.clustersOf(ctx, b)
	for _, provider := range providers {
		plan := Plan{Release: blueprint.OwnerOf(b).String(), Cluster: provider.Name, Changes: []Change{}}
		if err := p.fillBlueprint(ctx, &plan, b, provider); err != nil {
			plan.Error = phrase.Line(err.Error())
		}
		plans = append(plans, plan)
	}
	return plans, err
}

func (p Planner) clustersOf(ctx context.Context, b *v1alpha1.Blueprint) ([]*v1alpha1.ClusterProvider, error) {
	name, provider := b.GetClusterName(), &v1alpha1.ClusterProvider{}
	if name == "" {
		return p.selected(ctx, b.Namespace, *b.Spec.ClusterSelector)
	} else if cmp.Or(p.Cluster, name) != name {
		return nil, nil
	}
	if err := p.Hub.Get(ctx, client.ObjectKey{Name: name}, provider); err != nil {
		return nil, fmt.Errorf("read the cluster's labels: %w", err)
	}
	return []*v1alpha1.ClusterProvider{provider}, nil
}

func (p Planner) fillBlueprint(ctx context.Context, plan *Plan, b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider) error {
	account := p.account(b.Spec.ServiceAccountName)
	design, err := blueprint.DesignFor(b, provider, account)
	if err != nil {
		return err
	}
	site, _, err := p.open(ctx, provider.Name, blueprint.OwnerOf(b), account)
	if err != nil {
		return err
	}
	outlook, err := design.Plan(ctx, p.Hub, site, p.Destroy)
	plan.Version, plan.Approval = outlook.Version, outlook.Approval
	if err != nil {
		return err
	}
	for _, step := range outlook.Steps {
		if step.Layer {
			plan.Layers = append(plan.Layers, Layer{Name: step.Name, DependsOn: step.DependsOn, Action: step.Action})
		}
		if step.Action != "" {
			plan.Changes = append(plan.Changes, show(step.Change, outlook.Hide))
		}
		for _, id := range step.Objects {
			plan.Changes = append(plan.Changes, Change{Action: apply.Prune, Object: outlook.Hide(id.String()), Layer: step.Name})
		}
	}
	return nil
}
