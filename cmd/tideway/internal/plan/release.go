package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/apply"
)

// familyPlanner makes the plans of one family.
type familyPlanner struct {
	ReleasePlanner
	family
	// written holds the objects that the wanted releases would write. A dropped release does not delete those.
	written sets.Set[placedObject]
}

type placedObject struct {
	cluster string
	id      apply.ResourceID
}

// planRelease returns the plans of a ModuleRelease, a BundleRelease or a Release: first for the modules that it would
// deliver, and then for the releases that would be deleted.
func (p ReleasePlanner) planRelease(ctx context.Context, object client.Object) (_ []ClusterPlan, err error) {
	f := &familyPlanner{ReleasePlanner: p, written: sets.New[placedObject]()}
	if p.Destroy {
		err = p.addDropped(ctx, &f.family, object, false)
	} else {
		err = p.addWanted(ctx, &f.family, object)
	}
	if err != nil {
		return nil, err
	}
	plans := f.refused
	add := func(m member, dryRun func(*ClusterPlan) error) {
		if !p.includesCluster(m.cluster) {
			return
		}
		plan := ClusterPlan{Release: m.spec.Owner.String(), Cluster: m.cluster, Changes: []ReportedChange{}}
		if err := dryRun(&plan); err != nil {
			plan.Error = phrase.Line(err.Error())
		}
		plans = append(plans, plan)
	}
	for _, m := range f.wanted {
		add(m, func(plan *ClusterPlan) error { return f.dryRunModule(ctx, plan, m.spec) })
	}
	for _, m := range f.dropped {
		add(m.member, func(plan *ClusterPlan) error { return f.dryRunUninstall(ctx, plan, m) })
	}
	return plans, nil
}

// isRetired answers as the hub would once it has acted on the family. For other releases, it asks onHub.
func (f *familyPlanner) isRetired(onHub func(context.Context, string) bool) func(context.Context, string) bool {
	return func(ctx context.Context, owner string) bool {
		if slices.ContainsFunc(f.wanted, func(m member) bool { return m.spec.Owner.String() == owner }) {
			return false
		}
		return slices.ContainsFunc(f.dropped, func(m droppedMember) bool { return m.spec.Owner.String() == owner }) || onHub(ctx, owner)
	}
}

// dryRunModule builds a module for the plan's cluster, and fills in the plan. The version and the digest may be set despite an error.
func (f *familyPlanner) dryRunModule(ctx context.Context, plan *ClusterPlan, spec release.Spec) error {
	if plan.Cluster == "" {
		return errors.New("a module needs a cluster: set spec.clusterProviderRef")
	}
	connection, config, err := f.connect(ctx, plan.Cluster, spec.Owner, f.accountOrDefault(spec.Settings.ServiceAccountName))
	if err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	if err != nil {
		return fmt.Errorf("reach the cluster: %s", phrase.Cause(err))
	}
	spec.KubeVersion = server.GitVersion
	build, err := f.Builder.Build(ctx, spec)
	defer build.Close() //nolint:staticcheck // Build returns a value that has to be closed even when it fails.
	plan.Version = build.Version
	plan.Digest = build.Digest
	if err != nil {
		return err
	}
	rendered := build.Release(nil)
	rendered.IsRetired = f.isRetired(rendered.IsRetired)
	changes, err := connection.Plan(ctx, rendered)
	if err != nil {
		return errors.New(build.Hide(err.Error()))
	}
	for _, change := range changes {
		if !isRemoval(change) {
			f.written.Insert(placedObject{plan.Cluster, change.ResourceID})
		}
	}
	plan.addChanges(changes, f.namesInStatus(ctx, spec.Owner), build.Hide)
	return nil
}

// dryRunUninstall fills in the plan of a release that would be deleted.
func (f *familyPlanner) dryRunUninstall(ctx context.Context, plan *ClusterPlan, m droppedMember) error {
	plan.Deleted = true
	plan.Orphaned = m.orphanedBecause
	if plan.Orphaned != "" {
		return nil
	}
	connection, _, err := f.connect(ctx, plan.Cluster, m.spec.Owner, f.accountOrDefault(m.spec.Settings.ServiceAccountName))
	if err != nil {
		return err
	}
	settings := f.Builder.ApplySettings(m.spec)
	settings.IsRetired = f.isRetired(settings.IsRetired)
	changes, err := connection.PlanUninstall(ctx, settings)
	if err != nil {
		return f.Builder.HideSecretNames(ctx, m.spec, err)
	}
	changes = slices.DeleteFunc(changes, func(c apply.PlannedChange) bool { return f.written.Has(placedObject{plan.Cluster, c.ResourceID}) })
	plan.addChanges(changes, f.namesInStatus(ctx, m.spec.Owner), redact.Secrets{}.Hide)
	return nil
}

// namesInStatus returns the objects that a release's status lists. It returns none if the release cannot be read.
func (p ReleasePlanner) namesInStatus(ctx context.Context, owner apply.Owner) []string {
	stored := release.New(owner.Kind)
	err := p.Hub.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}, stored)
	if err != nil || stored.GetDeliveryStatus().Inventory == nil {
		return nil
	}
	return stored.GetDeliveryStatus().Inventory.Objects
}

// addChanges adds changes to a plan. An object that leaves the release may be named after an earlier value of a Secret, which
// hide no longer knows. Its name is therefore shown only if the release's status shows the name too.
func (plan *ClusterPlan) addChanges(changes []apply.PlannedChange, namesInStatus []string, hide func(string) string) {
	for _, change := range changes {
		if isRemoval(change) && change.MayHoldSecretValues && !slices.Contains(namesInStatus, change.String()) {
			change.ResourceID = apply.ResourceID{Kind: change.Kind, Name: redact.Mark}
		}
		plan.Changes = append(plan.Changes, describeChange(change, hide))
	}
}

func isRemoval(change apply.PlannedChange) bool {
	return change.Action == apply.Prune || change.Action == apply.Keep
}
