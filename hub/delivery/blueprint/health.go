package blueprint

import (
	"fmt"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/flux"
)

// fluxObject holds the fields that tell the health of any Flux object. Only sources have an artifact.
type fluxObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Conditions []metav1.Condition `json:"conditions"`
		Artifact   *meta.Artifact     `json:"artifact"`
	} `json:"status"`
}

// sourceHealth is how far Flux has come with fetching a source.
type sourceHealth struct {
	// name is the kind and the name, such as "GitRepository core".
	name  string
	ready metav1.Condition
	// revision is the revision of the artifact, or "" if there is no artifact for the source's current spec.
	revision string
	// outdated is true if the source has an artifact, but from an earlier spec.
	outdated bool

	// byTag is true if the source fetches the tag of the Blueprint's revision by its name.
	byTag bool
	// wrongCommit is true if the artifact for the source's current spec is not at the commit of the Blueprint's revision.
	wrongCommit bool
	// pin is the source's foreign pin. pinOutdated is true while that pin is from another URL or ref than the declared one.
	pin         foreignPin
	pinOutdated bool
}

// isAtCommit reports whether one of Flux's revisions, such as main@sha1:3f2a9c1, is at a commit or a digest.
func isAtCommit(revision, commit string) bool { return strings.HasSuffix(revision, commit) }

// expectCommit returns the health of a source that has to be at a commit, unless commit is empty. refetched is true if Flux
// has fetched the source since that commit has been wanted.
func (h sourceHealth) expectCommit(commit string, refetched bool) sourceHealth {
	if h.revision == "" || isAtCommit(h.revision, commit) {
		return h
	}
	if refetched && h.ready.Status == metav1.ConditionTrue {
		h.ready = metav1.Condition{
			Status:  metav1.ConditionFalse,
			Message: "it has fetched " + h.revision + ", and the revision has " + commit + ": move the tag back, or roll the new commit out",
		}
	}
	h.revision, h.outdated, h.wrongCommit = "", true, true
	return h
}

// judgeSource returns the health of a source. live is nil if the source is not on the cluster.
func judgeSource(id apply.ResourceID, live *unstructured.Unstructured) (sourceHealth, error) {
	health := sourceHealth{name: id.Kind + " " + id.Name, ready: metav1.Condition{Status: metav1.ConditionUnknown}}
	if live == nil {
		return health, nil
	}
	source, err := decode[fluxObject](live)
	if err != nil {
		return health, err
	}
	health.ready = flux.Ready(source.Status.Conditions, source.Metadata.Generation)
	if source.Status.Artifact == nil {
		return health, nil
	}
	// A source can fail a later fetch, and still have an artifact for its current spec.
	stored := apimeta.FindStatusCondition(source.Status.Conditions, sourcev1.ArtifactInStorageCondition)
	storedForSpec := stored != nil && stored.ObservedGeneration == source.Metadata.Generation
	if health.ready.Status == metav1.ConditionTrue || storedForSpec {
		health.revision = source.Status.Artifact.Revision
	} else {
		health.outdated = true
	}
	return health, nil
}

// layerFacts is all that the health of a declared layer depends on.
type layerFacts struct {
	source sourceHealth
	// live is nil if the layer is not on the cluster.
	live *kustomizev1.Kustomization
	// beingRemoved is true if the live Kustomization has to be gone before the layer can be created again.
	beingRemoved bool
	// deferred is true if this reconcile has put off writing the layer, so that Flux's status may describe an earlier spec.
	deferred bool
	// lacksFiles is true if the layer is held, because the commit at which someone else has pinned its source lacks its files.
	lacksFiles bool
	// rereading is true if Flux has yet to apply the layer with a changed Secret.
	rereading bool
	// unreadyDependencies are the layer's dependencies that are not Ready.
	unreadyDependencies []string
	// previous is the layer's entry in the last reported status, or the zero value.
	previous v1alpha1.LayerStatus
}

// failedBefore reports whether the layer itself, and not its source, had failed at the current revision in the last status.
//
// Only the message tells the two failures apart: judgeLayer starts a source's failure with the source's name. A value in
// the job's memory would not do, because a new job starts from the stored status, and LayerStatus has no field for this.
func (f layerFacts) failedBefore() bool {
	sourceHadFailed := strings.HasPrefix(f.previous.Message, f.source.name)
	return f.previous.State == v1alpha1.LayerFailed && f.previous.Revision == f.source.revision && !sourceHadFailed
}

// layerHealth is a layer's state, with its message for the status.
type layerHealth struct {
	state   v1alpha1.LayerState
	message string
	// lookForCause is true if a failed Flux object inside the layer, such as a HelmRelease, would explain the state.
	lookForCause bool
}

// withCause puts the cause that was found inside the layer, if any, in front of the message.
func (h layerHealth) withCause(cause string) layerHealth {
	if cause == "" {
		return h
	}
	if h.message != "" {
		cause += "; "
	}
	h.message = cause + h.message
	return h
}

// judgeLayer returns the health of a declared layer. redact is applied to every message from Flux.
func judgeLayer(facts layerFacts, redact func(string) string) layerHealth {
	source, live := facts.source, facts.live
	waitsForDependencies := layerHealth{state: v1alpha1.LayerWaiting}
	if len(facts.unreadyDependencies) > 0 {
		waitsForDependencies.message = "it needs " + phrase.List(facts.unreadyDependencies, ", ")
	}
	switch {
	case source.pinOutdated:
		// Until the pin moves, the source may well fail to find the pinned commit in its new ref.
		return layerHealth{state: v1alpha1.LayerWaiting, message: fmt.Sprintf(
			"%s is still pinned at %s, until %s moves it to the declared ref", source.name, source.pin.commit, source.pin.mover())}
	case source.ready.Status == metav1.ConditionFalse:
		return layerHealth{state: v1alpha1.LayerFailed, message: source.name + ": " + redact(source.ready.Message)}
	case source.revision == "":
		return layerHealth{state: v1alpha1.LayerWaiting, message: source.name + " has not been fetched"}
	case facts.beingRemoved:
		return layerHealth{state: v1alpha1.LayerWaiting, message: "its Kustomization is being deleted, and will then be created again"}
	case facts.lacksFiles:
		return layerHealth{state: v1alpha1.LayerWaiting, message: fmt.Sprintf(
			"%s is pinned at %s, which lacks the layer's path or one of its files, until %s moves it to a commit that has them",
			source.name, source.pin.commit, source.pin.mover())}
	case live == nil || facts.deferred:
		return waitsForDependencies
	case live.Spec.Suspend:
		return layerHealth{state: v1alpha1.LayerSuspended}
	}

	ready := flux.Ready(live.Status.Conditions, live.Generation)
	applied := live.Status.ObservedGeneration == live.Generation && live.Status.LastAppliedRevision == source.revision
	switch {
	case facts.rereading && len(facts.unreadyDependencies) == 0:
		return layerHealth{state: v1alpha1.LayerProgressing}
	case applied && !facts.rereading && ready.Status == metav1.ConditionTrue:
		return layerHealth{state: v1alpha1.LayerReady}
	case len(facts.unreadyDependencies) > 0:
		return waitsForDependencies
	case flux.Failed(ready):
		return layerHealth{state: v1alpha1.LayerFailed, message: redact(ready.Message), lookForCause: true}
	}

	// Whenever Flux reconciles a layer again, Ready is Unknown for a while. The outcome of the last run stands until then.
	switch {
	case facts.failedBefore():
		return layerHealth{state: v1alpha1.LayerFailed, message: facts.previous.Message}
	case applied && !flux.LastRunFailed(live):
		return layerHealth{state: v1alpha1.LayerReady}
	default:
		return layerHealth{state: v1alpha1.LayerProgressing, lookForCause: true}
	}
}

// judgeUnchangedLayer returns the health of a layer from Flux's status alone. It is for the time when an upgrade waits for
// approval, and the layers on the cluster still follow an earlier spec.
func judgeUnchangedLayer(layer liveLayer, redact func(string) string) layerHealth {
	ready := flux.Ready(layer.Status.Conditions, layer.Generation)
	switch {
	case layer.Spec.Suspend:
		return layerHealth{state: v1alpha1.LayerSuspended}
	case flux.Failed(ready):
		return layerHealth{state: v1alpha1.LayerFailed, message: redact(ready.Message)}
	case layer.Status.ObservedGeneration == layer.Generation:
		return layerHealth{state: v1alpha1.LayerReady}
	default:
		return layerHealth{state: v1alpha1.LayerProgressing}
	}
}

// summarizeLayers reports success if the layers that goal names are Ready. Otherwise it reports the first required layer in
// the worst state: Failed, then Suspended, Progressing and Waiting. required is the goal with all its dependencies.
func summarizeLayers(statuses []v1alpha1.LayerStatus, goal, required sets.Set[string], namespace string) (stepResult, error) {
	if !slices.ContainsFunc(statuses, func(l v1alpha1.LayerStatus) bool { return goal.Has(l.Name) && l.State != v1alpha1.LayerReady }) {
		return stepResult{}, nil
	}
	worstFirst := []v1alpha1.LayerState{v1alpha1.LayerFailed, v1alpha1.LayerSuspended, v1alpha1.LayerProgressing, v1alpha1.LayerWaiting}
	for _, state := range worstFirst {
		for _, layer := range statuses {
			if layer.State == state && required.Has(layer.Name) {
				return reportUnreadyLayer(layer, namespace)
			}
		}
	}
	return stepResult{}, nil
}

// reportUnreadyLayer returns an error for a layer that needs someone's attention, and a wait for any other.
func reportUnreadyLayer(layer v1alpha1.LayerStatus, namespace string) (stepResult, error) {
	switch {
	case layer.State == v1alpha1.LayerFailed:
		return stepResult{}, problem.New(v1alpha1.LayerFailedReason, "layer %s: %s", layer.Name, layer.Message)
	case layer.State == v1alpha1.LayerSuspended:
		return stepResult{}, problem.New(v1alpha1.LayerSuspendedReason,
			"layer %s is suspended on the cluster: run flux resume kustomization %[1]s -n %s there", layer.Name, namespace)
	case layer.Message == "":
		return waitingFor("layer %s", layer.Name), nil
	default:
		return waitingFor("layer %s (%s)", layer.Name, layer.Message), nil
	}
}
