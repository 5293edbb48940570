package blueprint

import (
	"context"
	"maps"
	"slices"
	"strings"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/flux"
	"tideway.dev/tideway/spoke/manifest"
)

// healthScope says which of a layer's objects the hub reads itself, once Flux has reported all layers as Ready.
type healthScope int

const (
	noObjects healthScope = iota
	// workloadObjects is for a layer that Flux waits for. Flux looks only once in the layer's interval, and a rollout has to
	// see a workload that breaks in between, such as one that a new Secret has restarted.
	workloadObjects
	// allObjects is for a layer that Flux does not wait for.
	allObjects
)

// healthScopeOf returns the scope for a layer. Only the Ready of a Blueprint with a revision lets a rollout go on.
func (d *DesiredPlatform) healthScopeOf(layer declaredLayer) healthScope {
	inRollout := d.spec.Revision != nil
	switch {
	case !layer.fluxWaits() && (inRollout || layer.waits()):
		return allObjects
	case inRollout:
		return workloadObjects
	default:
		return noObjects
	}
}

// groupsWithoutHealth are the built-in API groups whose objects are ready as soon as they exist, or that Flux waits for while it applies.
var groupsWithoutHealth = sets.New(
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "autoscaling", "networking.k8s.io", "policy",
	"rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
)

// includes reports whether the hub reads an object. A claim is left out, because it may rightly wait for its first Pod.
func (s healthScope) includes(id apply.ResourceID) bool {
	isWorkload := id.Group == "apps" || id.Group == "" && id.Kind == "Pod" || isFluxObject(id)
	switch s {
	case workloadObjects:
		return isWorkload
	case allObjects:
		return isWorkload || id.Group != "" && !groupsWithoutHealth.Has(id.Group)
	default:
		return false
	}
}

func isFluxObject(id apply.ResourceID) bool { return strings.HasSuffix(id.Group, ".toolkit.fluxcd.io") }

// judgeObject returns the state that one object gives its layer, and the cause. live is nil if the object does not exist.
func judgeObject(id apply.ResourceID, live *unstructured.Unstructured) (_ v1alpha1.LayerState, cause string) {
	isJob := id.Group == "batch" && id.Kind == "Job"
	if live == nil {
		if isJob {
			// A finished Job may delete itself.
			return v1alpha1.LayerReady, ""
		}
		return v1alpha1.LayerProgressing, "it does not exist"
	}
	if object, err := decode[fluxObject](live); err == nil && isFluxObject(id) {
		ready := flux.Ready(object.Status.Conditions, object.Metadata.Generation)
		if flux.Failed(ready) {
			return v1alpha1.LayerFailed, ready.Message
		}
	}
	result, err := manifest.ComputeStatus(live)
	switch {
	case err != nil:
		return v1alpha1.LayerProgressing, "its status cannot be read"
	case result.Status == kstatus.CurrentStatus && isJob && isRunning(live):
		// kstatus cannot tell a Job that runs from a Job whose image never starts.
		return v1alpha1.LayerProgressing, "it has not completed"
	case result.Status == kstatus.CurrentStatus:
		return v1alpha1.LayerReady, ""
	case result.Status == kstatus.FailedStatus:
		return v1alpha1.LayerFailed, result.Message
	default:
		return v1alpha1.LayerProgressing, result.Message
	}
}

func isRunning(job *unstructured.Unstructured) bool {
	return manifest.Get[string](job.Object, "status", "completionTime") == "" && !manifest.Get[bool](job.Object, "spec", "suspend")
}

// checkObjects has finished once the objects in each layer's healthScope are healthy. It corrects the entries in
// status.Layers, which have to be Ready according to Flux.
func (a layerApplier) checkObjects(ctx context.Context, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	layers := a.desired.regularLayers()
	for _, layer := range layers {
		health, err := a.judgeObjects(ctx, layer)
		for i := range status.Layers {
			if entry := &status.Layers[i]; entry.Name == layer.name() {
				entry.State, entry.Message = health.state, health.message
			}
		}
		if err != nil {
			return stepResult{}, err
		}
	}
	return summarizeLayers(status.Layers, layerNames(layers), layerNames(layers), a.desired.namespace)
}

// judgeObjects returns the health of a layer's first failed object, or else of its first object that is not ready.
func (a layerApplier) judgeObjects(ctx context.Context, layer declaredLayer) (layerHealth, error) {
	scope := a.desired.healthScopeOf(layer)
	health := layerHealth{state: v1alpha1.LayerReady}
	for _, ref := range a.live[layer.name()].inventory() {
		if !scope.includes(ref.ResourceID) {
			continue
		}
		live, err := a.cluster.Get(ctx, ref)
		if isTransient(err) {
			return layerHealth{state: v1alpha1.LayerProgressing}, err
		}
		if err != nil {
			return layerHealth{state: v1alpha1.LayerProgressing}, problem.New(v1alpha1.HealthUnknownReason,
				"the health of layer %s is unknown: let the hub get %s (%s)", layer.Name, ref.Kind, a.redactor.redact(err.Error()))
		}
		state, cause := judgeObject(ref.ResourceID, live)
		if state == v1alpha1.LayerFailed || state != v1alpha1.LayerReady && health.state == v1alpha1.LayerReady {
			health = layerHealth{state: state, message: a.redactor.redact(ref.String() + ": " + cause)}
		}
		if state == v1alpha1.LayerFailed {
			break
		}
	}
	return health, nil
}

// checkRestartedWorkloads has finished once the workloads that a changed Secret has restarted are healthy. Such a workload may
// be in no layer's inventory, as when Helm has made it, and a HelmRelease stays Ready however its Pods fare after a restart.
func (a layerApplier) checkRestartedWorkloads(ctx context.Context, secrets []*secretCopy) (result stepResult, _ error) {
	if a.desired.spec.Revision == nil {
		return stepResult{}, nil
	}
	annotationsIn := map[string][]string{}
	for _, secret := range secrets {
		annotationsIn[secret.ref.Namespace] = append(annotationsIn[secret.ref.Namespace], restartAnnotationPrefix+secret.ref.Name)
	}
	for _, namespace := range slices.Sorted(maps.Keys(annotationsIn)) {
		restarted, err := listRestarted(ctx, a.cluster, namespace, annotationsIn[namespace])
		if err != nil {
			return stepResult{}, err
		}
		for _, live := range restarted {
			id := apply.RefOf(live).ResourceID
			switch state, cause := judgeObject(id, live); {
			case state == v1alpha1.LayerFailed:
				return stepResult{}, problem.New(v1alpha1.HealthCheckFailedReason, "%s has failed with a changed Secret: %s", id, a.redactor.redact(cause))
			case state != v1alpha1.LayerReady && !result.waiting():
				result = waitingFor("%s, which a changed Secret has restarted", id)
			}
		}
	}
	return result, nil
}
