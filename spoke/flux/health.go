package flux

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/spoke/manifest"
)

// minTimeout is the least time that an object gets to become healthy, as in Flux's own health checks.
const minTimeout = 30 * time.Second

type verdict int

const (
	unready verdict = iota
	healthy
	failed
)

// objectHealth is all that is kept of an object of an inventory.
type objectHealth struct {
	verdict verdict
	message string
	// since is when the hub first saw the object unready.
	since time.Time
	// routine is true if the object is unready in the course of its normal work, which is no break in the health of its node:
	// a workload is being scaled, a Job runs again, or Flux reconciles one of its objects.
	routine bool
	// removesItself is true for a Job with ttlSecondsAfterFinished.
	removesItself bool
	replicas      replicas
}

// replicas is what it takes to tell the scaling of a workload from a loss of its Pods.
type replicas struct {
	// template is a hash of the spec without the count. It is zero for an object that is no workload.
	template          uint64
	wanted, available int64
	// healthy is how many replicas have to stay available while the workload is being scaled.
	healthy int64
}

func unreadyBecause(message string) objectHealth { return objectHealth{message: safeMessage(message)} }

func failedBecause(message string) objectHealth {
	return objectHealth{verdict: failed, message: safeMessage(message)}
}

// assess returns the health of an object as it is now. It follows kstatus, except where kstatus calls an object current that
// is plainly not healthy.
func assess(object *unstructured.Unstructured) objectHealth {
	kind := object.GroupVersionKind().GroupKind()
	switch {
	case kind == jobKind:
		return assessJob(object)
	case object.GetDeletionTimestamp() != nil:
		return unreadyBecause("it is being deleted")
	case kind == kustomizationKind || kind == helmReleaseKind:
		// The node's own tracker knows more.
		return objectHealth{verdict: healthy}
	case strings.HasSuffix(kind.Group, ".toolkit.fluxcd.io") || kind.Group == "fluxcd.controlplane.io":
		return assessFluxObject(object)
	}

	health, count := assessByKstatus(object), replicasOf(object)
	if health.verdict == healthy {
		ready, available := conditionOf(object, meta.ReadyCondition), conditionOf(object, "Available")
		switch {
		case kind == podKind && manifest.Get[string](object.Object, "status", "phase") == "Failed":
			health = failedBecause("it has ended with an error")
		case kind == apiServiceKind && available.Status != metav1.ConditionTrue:
			health = unreadyBecause("it is not available. " + available.Message)
		case (kind == statefulKind || kind == controllerKind) && count.available < count.wanted:
			health = unreadyBecause(fmt.Sprintf("Ready: %d/%d", count.available, count.wanted))
		case !isBuiltIn(kind.Group) && ready.ObservedGeneration != 0 && ready.ObservedGeneration < object.GetGeneration():
			health = unreadyBecause("its controller has not seen its latest spec")
		}
	}
	health.replicas = count
	return health
}

func assessByKstatus(object *unstructured.Unstructured) objectHealth {
	// Some kinds, such as the Rollout of Argo, keep the observed generation as a string, which kstatus rejects.
	fields := manifest.Get[manifest.Fields](object.Object, "status")
	if text, isText := fields["observedGeneration"].(string); isText {
		delete(fields, "observedGeneration")
		if generation, err := strconv.ParseInt(text, 10, 64); err == nil {
			fields["observedGeneration"] = generation
		}
	}
	result, err := manifest.ComputeStatus(object)
	switch {
	case err != nil:
		return unreadyBecause("its status cannot be read: " + err.Error())
	case result.Status == status.CurrentStatus:
		return objectHealth{verdict: healthy}
	case result.Status == status.FailedStatus:
		return failedBecause(result.Message)
	default:
		return unreadyBecause(result.Message)
	}
}

// assessJob calls a Job healthy only once it has completed, since kstatus cannot tell a Job that runs from one whose image
// never starts. Flux creates a Job anew at each interval if the Job has removed itself, so a run is routine.
func assessJob(job *unstructured.Unstructured) objectHealth {
	health := objectHealth{message: "it has not completed", routine: true}
	switch failure := conditionOf(job, "Failed"); {
	case failure.Status == metav1.ConditionTrue:
		health = failedBecause(failure.Reason + " " + failure.Message)
	case conditionOf(job, "Complete").Status == metav1.ConditionTrue || manifest.Get[bool](job.Object, "spec", "suspend"):
		health = objectHealth{verdict: healthy}
	}
	_, health.removesItself = manifest.Get[manifest.Fields](job.Object, "spec")["ttlSecondsAfterFinished"]
	return health
}

// assessFluxObject judges by the Ready condition, because kstatus calls an object unready during each periodic reconcile.
func assessFluxObject(object *unstructured.Unstructured) objectHealth {
	ready := currentCondition(object, meta.ReadyCondition)
	// Flux never reconciles a HelmRepository of the type oci.
	static := keyOf(object).kind == helmRepositoryKind && manifest.Get[string](object.Object, "spec", "type") == "oci"
	switch {
	case static:
		return objectHealth{verdict: healthy}
	case ready.Status == metav1.ConditionFalse && currentCondition(object, meta.StalledCondition).Status == metav1.ConditionTrue:
		return failedBecause(ready.Message)
	case ready.Status == metav1.ConditionFalse:
		return unreadyBecause(ready.Message)
	case ready.Status == metav1.ConditionTrue && generationObserved(object), manifest.Get[bool](object.Object, "spec", "suspend"):
		return objectHealth{verdict: healthy}
	default:
		return objectHealth{message: "Flux has not finished reconciling it", routine: true}
	}
}

func replicasOf(object *unstructured.Unstructured) replicas {
	spec := manifest.Get[manifest.Fields](object.Object, "spec")
	count := func(field string) int64 { return manifest.Get[int64](object.Object, "status", field) }
	wanted, scalable := spec["replicas"].(int64)
	available := max(count("availableReplicas"), count("readyReplicas"))
	if keyOf(object).kind == daemonSetKind {
		wanted, scalable, available = count("desiredNumberScheduled"), true, count("numberAvailable")
	}
	if !scalable {
		return replicas{}
	}
	template := maps.Clone(spec)
	delete(template, "replicas")
	hash := fnv.New64a()
	// The fields have been decoded from JSON, so they can be encoded.
	_ = json.NewEncoder(hash).Encode(template)
	return replicas{template: hash.Sum64(), wanted: wanted, available: available, healthy: wanted}
}

// after completes the health of an object with what its previous health shows: since when it is unready, and whether it is only
// being scaled. previous is the zero value for an object that has not been seen before.
func (h objectHealth) after(previous objectHealth, now time.Time) objectHealth {
	if h.verdict != unready {
		return h
	}
	wasFine := previous.verdict == healthy || previous.routine
	h.since = now
	if !previous.since.IsZero() {
		h.since = previous.since
	}
	if previous.message != "" && !wasFine {
		// A retry after a failure is no routine.
		h.routine = false
	}

	count, before := h.replicas, previous.replicas
	resized := count.wanted != before.wanted
	if wasFine && count.template != 0 && count.template == before.template && (resized || previous.routine) {
		h.replicas.healthy = min(before.healthy, count.wanted)
		h.routine = count.available >= h.replicas.healthy
		if h.routine && (resized || count.available > before.available) {
			h.since = now
		}
	}
	return h
}
