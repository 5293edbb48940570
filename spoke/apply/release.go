package apply

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/manifest"
)

// The annotations with which a module steers one object, and their values.
const (
	pruneAction  = "action.timoni.sh/prune"
	forceAction  = "action.timoni.sh/force"
	oneOffAction = "action.timoni.sh/one-off"
	waitAction   = "action.timoni.sh/wait"

	enabled  = "enabled"
	disabled = "disabled"
)

// RenderedRelease is what should be on a cluster.
type RenderedRelease struct {
	// Steps are lists of objects in JSON. Those that need a namespace and name none get Namespace.
	Steps     [][]json.RawMessage
	Namespace string
	// Fingerprint changes with the objects. While the inventory has it, a difference on the cluster is drift.
	Fingerprint               string
	Prune, Wait, CorrectDrift bool
	Timeout                   time.Duration
	// Secrets are kept out of every error.
	Secrets redact.Secrets
	// IsRetired reports whether another release is on its way out, so that its objects may be taken over.
	IsRetired func(ctx context.Context, owner string) bool
	// Judge has the last word on the health of the kinds in Judged. An empty Kind there stands for its group.
	CustomHealthKinds []schema.GroupKind
	CustomHealth      func(context.Context, []*unstructured.Unstructured) ([]status.Status, error)
}

// releaseObject is an object of the release.
type releaseObject struct {
	inventoryEntry
	want *unstructured.Unstructured
	// surveyed is true once its kind was found to be served. Its ID is final then, and live is nil if it does not exist.
	surveyed bool
	live     *unstructured.Unstructured
	// foreign is true if it is to be taken over from another release.
	foreign bool
	// due is true while it has to be applied.
	due bool
}

func (i *releaseObject) action(name string) string { return i.want.GetAnnotations()[name] }

// isDefinition reports whether the other objects of its step may need it in order to be accepted.
func (i *releaseObject) isDefinition() bool { return utils.IsCRD(i.want) || utils.IsNamespace(i.want) }

// expires reports whether it is a Job that deletes itself when it is done.
func (i *releaseObject) expires() bool {
	return i.groupKind() == jobKind && manifest.Get[manifest.Value](i.want.Object, "spec", "ttlSecondsAfterFinished") != nil
}

// itemsOf returns the steps, each in the order in which its objects are applied.
func itemsOf(release RenderedRelease, owner Owner) (steps [][]*releaseObject, _ error) {
	for step, texts := range release.Steps {
		objects := make([]*unstructured.Unstructured, len(texts))
		for i, text := range texts {
			fields, err := manifest.Decode(text)
			if err != nil {
				return nil, problem.From(err, v1alpha1.InvalidModuleReason)
			}
			objects[i] = &unstructured.Unstructured{Object: fields}
		}
		sort.Stable(ssa.SortableUnstructureds(objects))
		var items []*releaseObject
		for _, object := range objects {
			it := &releaseObject{want: object, inventoryEntry: inventoryEntry{Ref: RefOf(object), Step: step}}
			if err := prepare(object, owner); err != nil {
				return nil, problem.New(v1alpha1.InvalidModuleReason, "%s: %s", it, phrase.Cause(err))
			}
			items = append(items, it)
		}
		steps = append(steps, items)
	}
	return steps, nil
}

func prepare(object *unstructured.Unstructured, owner Owner) error {
	if object.GroupVersionKind().Version == "" {
		return errors.New("its apiVersion is neither a version nor group/version")
	}
	for _, name := range []string{pruneAction, forceAction, oneOffAction, waitAction} {
		if value := manifest.Get[manifest.Value](object.Object, "metadata", "annotations", name); value != nil && value != enabled && value != disabled {
			return errors.New("the annotation " + name + " must be enabled or disabled")
		}
	}
	if utils.IsSecret(object) {
		// The server turns stringData into data, and would not remove a key there that the module has dropped.
		for key, value := range manifest.Get[manifest.Fields](object.Object, "stringData") {
			text, isText := value.(string)
			if !isText || unstructured.SetNestedField(object.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) != nil {
				return errors.New("its stringData and its data must hold only strings")
			}
		}
		delete(object.Object, "stringData")
	}
	delete(object.Object, "status")
	if manifest.Get[manifest.Value](object.Object, "metadata", "annotations") == nil {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations")
	}
	if unstructured.SetNestedField(object.Object, owner.String(), "metadata", "annotations", v1alpha1.ReleaseAnnotation) != nil {
		return errors.New("its annotations are no map")
	}
	return nil
}

// secretsOf adds what the module has put into Secrets.
func secretsOf(release RenderedRelease, items []*releaseObject) redact.Secrets {
	secrets := slices.Clone(release.Secrets)
	for _, it := range items {
		for _, value := range manifest.Get[manifest.Fields](it.want.Object, "data") {
			if text, _ := value.(string); utils.IsSecret(it.want) {
				plain, _ := base64.StdEncoding.DecodeString(text)
				secrets = append(secrets, text, string(plain))
			}
		}
	}
	return secrets
}
