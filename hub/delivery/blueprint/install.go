package blueprint

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// installPlan is how the cluster differs from the Blueprint. The installer carries it out, and a dry run shows it.
type installPlan struct {
	live    liveLayers
	claimed claimedObjects
	// stale are the sources, ConfigMaps and Secrets that are no longer declared.
	stale []*unstructured.Unstructured
	// upgrade is nil for a first install and for an edit that keeps the sources.
	upgrade *v1alpha1.UpgradeStatus
}

// planInstall reads the cluster, and finds out what is to be pruned and whether this is an upgrade. It writes nothing.
func planInstall(ctx context.Context, seen platformSnapshot) (installPlan, error) {
	live, err := readLiveLayers(ctx, seen, false)
	if err != nil {
		return installPlan{}, err
	}
	claimer := newObjectClaimer(seen)
	claimed, err := claimer.claimAll(ctx, seen.desired.regularLayers())
	if err != nil {
		return installPlan{}, err
	}
	// The hooks are not applied until the teardown, but a conflict over a hook's name is better reported now.
	for _, hook := range seen.desired.hookLayers() {
		if _, err := claimer.claim(ctx, seen.desired.layerObject(hook)); err != nil {
			return installPlan{}, err
		}
	}
	stale, err := findStaleObjects(ctx, seen.cluster, seen.marker.state, live, claimed.ids().Has)
	if err != nil {
		return installPlan{}, err
	}
	prunes := upgradeTracker{desired: seen.desired, marker: seen.marker.state, live: live}.prunes(stale)
	upgrade := detectUpgrade(seen.marker.state, seen.desired.sourceRecords(), prunes, seen.marker.inherited())
	if seen.desired.isRolledBack() {
		upgrade = detectRollback(seen.marker.state, seen.desired.sourceRecords(), prunes)
	}
	return installPlan{live: live, claimed: claimed, stale: stale, upgrade: upgrade}, nil
}

// reconcileInstall brings the cluster closer to the Blueprint. It has finished once all layers are Ready, and all that
// is no longer declared is gone. While an upgrade waits for approval, nothing is written. A rollback waits only before it prunes.
func reconcileInstall(ctx context.Context, seen platformSnapshot, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	plan, err := planInstall(ctx, seen)
	if err != nil {
		return stepResult{}, err
	}
	status.Upgrade = plan.upgrade
	status.LastAppliedVersion = seen.desired.runningVersion(seen.marker.state, plan.claimed)
	if needsApproval(plan.upgrade, seen.desired.spec.ApprovedUpgrade) && !seen.desired.isRolledBack() {
		status.Deadline = nil
		status.Layers = nil
		for _, name := range plan.live.installOrder(seen.marker.state.Needed) {
			health := judgeUnchangedLayer(plan.live[name], seen.redactor.redact)
			status.Layers = append(status.Layers, plan.live.statusOf(name, health.state, health.message))
		}
		return stepResult{}, problem.New(v1alpha1.ApprovalRequiredReason,
			"the upgrade to %s would prune %s: see tideway plan, and set spec.approvedUpgrade to %q",
			phrase.Line(plan.upgrade.To), phrase.List(plan.upgrade.Prunes, ", "), plan.upgrade.Approval)
	}
	return newInstaller(seen, plan.live).run(ctx, plan, status)
}

// installer carries out an installPlan that may begin. A first install, an upgrade and an edit that keeps the sources
// all take the same steps: save the target, apply, wait for the layers, prune, save the result.
type installer struct {
	desired *DesiredPlatform
	cluster *apply.InventoryClient
	marker  *markerStore
	tracker upgradeTracker
	applier platformApplier
	remover layerRemover
}

func newInstaller(seen platformSnapshot, live liveLayers) installer {
	remover := newLayerRemover(seen, live, layerNames(seen.desired.regularLayers()))
	return installer{
		desired: seen.desired,
		cluster: seen.cluster,
		marker:  seen.marker,
		tracker: upgradeTracker{desired: seen.desired, marker: seen.marker.state, live: live},
		applier: newPlatformApplier(seen, live, remover),
		remover: remover,
	}
}

func (in installer) run(ctx context.Context, plan installPlan, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	allowed := longestTimeoutChain(in.desired.regularLayers())
	// Only the first install waits for nodes. Later, a node that is down must not hold up the change that repairs it.
	if !in.marker.exists() {
		result, err := in.waitForNodes(ctx)
		result, err = enforceDeadline(status, allowed, result, err)
		if err != nil || result.waiting() {
			return result, err
		}
	}

	in.tracker.begin(status.Upgrade)
	if err := in.marker.save(ctx); err != nil {
		return stepResult{}, err
	}
	if err := in.createNamespace(ctx); err != nil {
		return stepResult{}, err
	}

	result, err := in.apply(ctx, plan, status)
	result, err = enforceDeadline(status, allowed, result, err)
	if err != nil || result.waiting() {
		return result, err
	}
	in.tracker.layersReady()
	if needsApproval(status.Upgrade, in.desired.spec.ApprovedUpgrade) {
		return stepResult{}, in.stopBeforePruning(ctx, status)
	}

	result, err = in.remover.removeLayers(ctx, in.tracker.undeclaredLayers(), status)
	if err != nil || result.waiting() {
		return result, err
	}
	result, err = in.remover.deleteObjects(ctx, plan.stale)
	if err != nil || result.waiting() {
		return result, err
	}

	in.tracker.finish()
	if err := in.marker.save(ctx); err != nil {
		return stepResult{}, err
	}
	status.Upgrade = nil
	status.LastAppliedVersion = in.desired.runningVersion(in.marker.state, plan.claimed)
	return stepResult{}, nil
}

// stopBeforePruning records that a rollback has restored the declared layers, and returns the request to approve the rest.
func (in installer) stopBeforePruning(ctx context.Context, status *v1alpha1.BlueprintStatus) error {
	in.marker.state.Applied = in.desired.sourceRecords()
	if err := in.marker.save(ctx); err != nil {
		return err
	}
	status.LastAppliedVersion = describeSources(in.marker.state.Applied)
	return problem.New(v1alpha1.ApprovalRequiredReason,
		"the cluster is back at %s, and keeps %s from the newer revision: set spec.approvedUpgrade to %q to prune that",
		phrase.Line(status.Upgrade.To), phrase.List(status.Upgrade.Prunes, ", "), status.Upgrade.Approval)
}

// waitForNodes has finished once every node in spec.waitForNodes is Ready.
func (in installer) waitForNodes(ctx context.Context) (stepResult, error) {
	for _, name := range in.desired.spec.WaitForNodes {
		live, err := in.cluster.Get(ctx, refTo(nodeKind, "", string(name)))
		if err != nil {
			return stepResult{}, err
		}
		if live == nil {
			return waitingFor("node %s to join", name), nil
		}
		node, err := decode[corev1.Node](live)
		if err != nil {
			return stepResult{}, err
		}
		if !isNodeReady(node) {
			return waitingFor("node %s to be Ready", name), nil
		}
	}
	return stepResult{}, nil
}

func isNodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// createNamespace creates the namespace of Flux's objects if it is missing. An existing namespace is never adopted,
// because a teardown may delete a namespace that the Blueprint owns.
func (in installer) createNamespace(ctx context.Context) error {
	if in.desired.account != "" {
		// The ServiceAccount has been found in this namespace.
		return nil
	}
	live, err := in.cluster.Get(ctx, in.desired.namespaceRef())
	if err != nil || live != nil {
		return err
	}
	claim, err := in.cluster.Claim(ctx, in.desired.object(namespaceKind, "", in.desired.namespace, &corev1.Namespace{}))
	if err != nil || claim.Live() != nil {
		return err
	}
	return in.cluster.Apply(ctx, claim)
}

// apply writes the declared objects, and lists the undeclared layers as Retired. It has finished once the Secrets are
// placed and all declared layers are Ready.
func (in installer) apply(ctx context.Context, plan installPlan, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	layers := in.desired.regularLayers()
	outcome, err := in.applier.applyAll(ctx, plan.claimed, layers, layerNames(layers), status)
	if err != nil {
		return stepResult{}, err
	}
	for _, name := range in.tracker.undeclaredLayers() {
		setLayerStatusLast(status, plan.live.statusOf(name, v1alpha1.LayerRetired, ""))
	}
	result, err := outcome.forInstall()
	if err != nil || result.waiting() {
		return result, err
	}
	result, err = in.applier.layers.checkObjects(ctx, status)
	if err != nil || result.waiting() {
		return result, err
	}
	return in.applier.layers.checkRestartedWorkloads(ctx, plan.claimed.secrets)
}
