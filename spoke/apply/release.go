package apply

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

// These are the annotations with which a module controls how one object is handled, and their two values.
// They are Timoni's, and docs/modules.md describes them.
const (
	pruneAnnotation  = "action.timoni.sh/prune"
	forceAnnotation  = "action.timoni.sh/force"
	oneOffAnnotation = "action.timoni.sh/one-off"
	waitAnnotation   = "action.timoni.sh/wait"

	enabled  = "enabled"
	disabled = "disabled"
)

// RenderedRelease is the objects that should be on a cluster, and the settings for applying them.
type RenderedRelease struct {
	// Steps are applied one after the other. Each step is a list of objects in JSON.
	Steps [][]json.RawMessage
	// Namespace is given to each object of a namespaced kind that names no namespace.
	Namespace string
	// Fingerprint changes whenever the objects do. If the inventory has the same fingerprint, the release has been
	// applied in full, and any difference on the cluster is drift.
	Fingerprint string

	// Prune deletes the objects that an earlier version of the release had and this version lacks.
	Prune bool
	// Wait makes each step wait until its objects are healthy or, during a deletion, gone.
	Wait bool
	// RequireHealth makes a release without Wait wait for the health of all its objects at the end.
	RequireHealth bool
	// Adopt allows taking over, and later deleting, objects that another tool manages.
	Adopt bool
	// CorrectDrift applies an object again when it has drifted. Otherwise drift is only reported.
	CorrectDrift bool
	// Timeout bounds all the waiting for health and for deletion in one Sync or Uninstall.
	Timeout time.Duration

	// Secrets are the release's values that came from a Secret. They are hidden in whatever the cluster answers.
	Secrets redact.Secrets
	// IsRetired reports whether the parent of a release no longer wants that release, so that a successor may take
	// over its objects. owner has the form of Owner.String.
	IsRetired func(ctx context.Context, owner string) bool

	// CustomHealthKinds are the kinds for which CustomHealth takes the place of kstatus. An empty Kind stands for its whole group.
	CustomHealthKinds []schema.GroupKind
	// CustomHealth runs the module's own health checks, and returns one status for each object.
	CustomHealth func(context.Context, []*unstructured.Unstructured) ([]status.Status, error)
}

// desiredObject is one object of a release: as it should be, and as it was last seen on the cluster.
type desiredObject struct {
	inventoryEntry
	desired *unstructured.Unstructured
	// resolved is true once the cluster was found to serve the object's kind. Only then is it known whether the object has
	// a namespace, so only then is its ID final and has live been read.
	resolved bool
	// live is nil if the object does not exist, or is not resolved yet.
	live *unstructured.Unstructured
	// takeOver is true if live is annotated with another owner, from which this release may take it.
	takeOver bool
	// needsApply is true until the current Sync has applied the object, if it has to.
	needsApply bool
}

// isOneOff reports whether the object is only ever created, and never updated.
func (o *desiredObject) isOneOff() bool {
	return o.desired.GetAnnotations()[oneOffAnnotation] == enabled
}

// isForced reports whether the object may be deleted and created again in order to change an immutable field.
func (o *desiredObject) isForced() bool {
	return o.desired.GetAnnotations()[forceAnnotation] == enabled
}

// isAwaited reports whether the object's step waits for the object to be healthy, in a release that waits at all.
func (o *desiredObject) isAwaited() bool {
	return o.desired.GetAnnotations()[waitAnnotation] != disabled
}

// isPrerequisite reports whether the object is a CRD or a Namespace, without which the cluster may refuse the rest of its step.
func (o *desiredObject) isPrerequisite() bool {
	return order.StageOf(o.groupKind()) <= order.Namespaces
}

// deletesItself reports whether the object is a Job that the cluster deletes when it has finished.
func (o *desiredObject) deletesItself() bool {
	return o.groupKind() == jobKind && manifest.Get[manifest.Value](o.desired.Object, "spec", "ttlSecondsAfterFinished") != nil
}

// mayVanish reports whether a release that has been applied in full is healthy without the object. That is so for a Job, which
// has done its work by then, and for a one-off object, unless that holds data.
func (o *desiredObject) mayVanish() bool {
	return o.groupKind() == jobKind || o.isOneOff() && !holdsData(o.desired)
}

// filter returns a new slice with the objects for which keep is true.
func filter(objects []*desiredObject, keep func(*desiredObject) bool) []*desiredObject {
	return slices.DeleteFunc(slices.Clone(objects), func(o *desiredObject) bool { return !keep(o) })
}

// decodeSteps decodes and normalizes the objects of each step, and sorts each step into the order of applying.
func decodeSteps(release RenderedRelease, owner Owner) ([][]*desiredObject, error) {
	var steps [][]*desiredObject
	for step, documents := range release.Steps {
		var objects []*desiredObject
		for _, document := range documents {
			fields, err := manifest.Decode(document)
			if err != nil {
				return nil, problem.From(err, v1alpha1.InvalidModuleReason)
			}
			desired := &unstructured.Unstructured{Object: fields}
			objects = append(objects, &desiredObject{desired: desired, inventoryEntry: inventoryEntry{Ref: RefOf(desired), Step: step}})
		}
		slices.SortStableFunc(objects, func(a, b *desiredObject) int {
			return cmp.Or(order.Compare(a.groupKind(), b.groupKind()), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		for _, object := range objects {
			if err := normalize(object.desired, owner); err != nil {
				return nil, problem.New(v1alpha1.InvalidModuleReason, "%s: %s", object, phrase.Cause(err))
			}
		}
		steps = append(steps, objects)
	}
	return steps, nil
}

// normalize checks an object, and changes it into the form that is applied: annotated with its owner, and without status or stringData.
func normalize(object *unstructured.Unstructured, owner Owner) error {
	if object.GroupVersionKind().Version == "" {
		return errors.New("its apiVersion is neither a version nor group/version")
	}
	for _, name := range []string{pruneAnnotation, forceAnnotation, oneOffAnnotation, waitAnnotation} {
		value := manifest.Get[manifest.Value](object.Object, "metadata", "annotations", name)
		if value != nil && value != enabled && value != disabled {
			return fmt.Errorf("the annotation %s must be enabled or disabled", name)
		}
	}
	if utils.IsSecret(object) {
		if err := moveStringData(object); err != nil {
			return err
		}
	}
	delete(object.Object, "status")
	// SetNestedField cannot add to "annotations: null".
	if manifest.Get[manifest.Value](object.Object, "metadata", "annotations") == nil {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations")
	}
	err := unstructured.SetNestedField(object.Object, owner.String(), "metadata", "annotations", v1alpha1.ReleaseAnnotation)
	if err != nil {
		return errors.New("its metadata.annotations must be a map")
	}
	return nil
}

// moveStringData moves a Secret's stringData into its data. The API server would do the same, but server-side apply would
// then not own the keys in data, and so would never remove a key that the module has dropped.
func moveStringData(secret *unstructured.Unstructured) error {
	errNotStrings := errors.New("its stringData and its data must hold only strings")
	for key, value := range manifest.Get[manifest.Fields](secret.Object, "stringData") {
		text, isString := value.(string)
		if !isString {
			return errNotStrings
		}
		err := unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
		if err != nil {
			return errNotStrings
		}
	}
	delete(secret.Object, "stringData")
	return nil
}

// secretValuesIn returns the values of the Secrets among the objects, both in base64 and decoded.
func secretValuesIn(objects []*desiredObject) redact.Secrets {
	var secrets redact.Secrets
	for _, object := range objects {
		if !utils.IsSecret(object.desired) {
			continue
		}
		for _, value := range manifest.Get[manifest.Fields](object.desired.Object, "data") {
			encoded, _ := value.(string)
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			secrets = append(secrets, encoded, string(decoded))
		}
	}
	return secrets
}
