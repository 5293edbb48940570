package fanout_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// memoryHub stands in for the hub's API server and its cache, which is never stale. It keeps generations and finalizers as
// an API server does, and is quick enough for a property test.
type memoryHub struct {
	client.Client
	mu      sync.Mutex
	objects map[string]client.Object
	// createErr is the answer to the creation of anything but a Secret, unless it is nil.
	createErr error
	writes    int
}

func keyOf(object runtime.Object, name client.ObjectKey) string {
	return strings.TrimSuffix(reflect.TypeOf(object).Elem().Name(), "List") + "/" + name.String()
}

func (h *memoryHub) Get(_ context.Context, name client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	stored := h.objects[keyOf(object, name)]
	if stored == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, name.Name)
	}
	reflect.ValueOf(object).Elem().Set(reflect.ValueOf(stored.DeepCopyObject()).Elem())
	return nil
}

// List ignores all options but an index, for which it returns the objects that have a label, as every child does.
func (h *memoryHub) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	prefix := strings.TrimSuffix(keyOf(list, client.ObjectKey{}), "/")
	_, metadataOnly := list.(*metav1.PartialObjectMetadataList)
	if metadataOnly {
		prefix = "Secret/"
	}
	byIndex := new(client.ListOptions).ApplyOptions(options).FieldSelector != nil
	var items []runtime.Object
	for _, key := range slices.Sorted(maps.Keys(h.objects)) {
		object := h.objects[key]
		switch {
		case !strings.HasPrefix(key, prefix), byIndex && len(object.GetLabels()) == 0:
		case metadataOnly:
			items = append(items, &metav1.PartialObjectMetadata{ObjectMeta: object.(*corev1.Secret).ObjectMeta})
		default:
			items = append(items, object.DeepCopyObject())
		}
	}
	return apimeta.SetList(list, items)
}

func (h *memoryHub) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, isSecret := object.(*corev1.Secret); !isSecret && h.createErr != nil {
		return h.createErr
	}
	key := keyOf(object, client.ObjectKeyFromObject(object))
	if h.objects[key] != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{}, object.GetName())
	}
	h.writes++
	object.SetGeneration(1)
	object.SetUID(types.UID(fmt.Sprint(h.writes)))
	object.SetCreationTimestamp(metav1.Now())
	h.objects[key] = object.DeepCopyObject().(client.Object)
	return nil
}

func (h *memoryHub) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := keyOf(object, client.ObjectKeyFromObject(object))
	stored := h.objects[key]
	if stored == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
	}
	updated := object.DeepCopyObject().(client.Object)
	updated.SetGeneration(stored.GetGeneration())
	updated.SetDeletionTimestamp(stored.GetDeletionTimestamp())
	if equality.Semantic.DeepEqual(stored, updated) {
		return nil
	}
	h.writes++
	specOf := func(o client.Object) reflect.Value { return reflect.ValueOf(o).Elem().FieldByName("Spec") }
	if specOf(stored).IsValid() && !equality.Semantic.DeepEqual(specOf(stored).Interface(), specOf(updated).Interface()) {
		updated.SetGeneration(stored.GetGeneration() + 1)
	}
	h.objects[key] = updated
	if updated.GetDeletionTimestamp() != nil && len(updated.GetFinalizers()) == 0 {
		delete(h.objects, key)
	}
	return nil
}

// Patch relies on the patched object being current, so that only a raw patch has to be applied to it.
func (h *memoryHub) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	if reflect.TypeOf(patch) == reflect.TypeOf(client.RawPatch("", nil)) {
		data, _ := patch.Data(object)
		if err := json.Unmarshal(data, object); err != nil {
			return err
		}
	}
	return h.Update(ctx, object)
}

func (h *memoryHub) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := keyOf(object, client.ObjectKeyFromObject(object))
	switch stored := h.objects[key]; {
	case stored == nil:
		return apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
	case len(stored.GetFinalizers()) == 0:
		delete(h.objects, key)
	case stored.GetDeletionTimestamp() == nil:
		stored.SetDeletionTimestamp(new(metav1.Now()))
		stored.SetGeneration(stored.GetGeneration() + 1)
	}
	h.writes++
	return nil
}
