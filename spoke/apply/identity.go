package apply

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Owner names the ModuleRelease, Release or Blueprint on the hub that owns some objects on a cluster.
// It has no UID, so that a release that is restored from a backup finds its objects again.
type Owner struct{ Kind, Namespace, Name string }

// String returns "Kind/namespace/name", which is the value of the release annotation on the owner's objects.
func (o Owner) String() string { return path.Join(o.Kind, o.Namespace, o.Name) }

// InventoryName returns the name of the owner's inventory ConfigMap. The owner also uses that name as its field manager.
func (o Owner) InventoryName() string { return inventoryName(o.String()) }

// inventoryName is InventoryName for an owner in the form of Owner.String.
// The hash keeps apart two owners whose readable parts are equal or are cut off.
func inventoryName(owner string) string {
	readable := strings.NewReplacer("/", "-", ".", "-").Replace(strings.ToLower(owner))
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("tideway-%.100s-%x", readable, sum[:6])
}

// ResourceID identifies an object on a cluster, whichever API version the object is read in.
type ResourceID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String returns "Kind/namespace/name", or "Kind/name" for a cluster-scoped object.
func (id ResourceID) String() string { return path.Join(id.Kind, id.Namespace, id.Name) }

func (id ResourceID) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// Ref identifies an object, and adds an API version in which the cluster has served the object.
type Ref struct {
	ResourceID
	Version string `json:"version"`
}

// RefOf returns the Ref that identifies an object.
func RefOf(object *unstructured.Unstructured) Ref {
	kind := object.GroupVersionKind()
	return Ref{ResourceID: ResourceID{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}, Version: kind.Version}
}

func (r Ref) groupVersionKind() schema.GroupVersionKind { return r.groupKind().WithVersion(r.Version) }
