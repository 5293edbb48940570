package flux

import (
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/object"
	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// nodeStatus is what a Kustomization or a HelmRelease says of itself.
type nodeStatus struct {
	// Node lacks the fields that depend on other objects, or on the past.
	Node
	generation int64
	source     objectKey
	// labelledBy is the Kustomization that has applied the node, according to the node's labels.
	labelledBy objectKey

	// unapplied is true if the status shows that Flux has not finished with Attempted and the current generation.
	unapplied bool
	// succeeded is true if Flux's last run has succeeded, and no other has begun.
	succeeded bool
	// lacksArtifact is true if Failure only says that the source has no artifact, as is normal for a new source.
	lacksArtifact bool
	// digest stands for the manifests that Flux has applied last.
	digest string

	// inventory has the objects of the kinds that may have health.
	inventory []inventoryKind
	// timeout is how long an object may be unready before that is a failure.
	timeout time.Duration
	// waits is true if Flux itself checks the health of all objects. checkedByFlux are the kinds for which it has own rules.
	waits         bool
	checkedByFlux []schema.GroupKind

	history history
	// chart is the HelmChart of a HelmRelease, if it has one, and chartVersion the version that Flux has last tried to release.
	chart        objectKey
	chartVersion string
}

// inventoryKind is the part of an inventory that has one kind.
type inventoryKind struct {
	kind    schema.GroupKind
	objects []objectKey
}

// newNodeStatus reads the fields that Kustomizations and HelmReleases have in common.
func newNodeStatus(node *unstructured.Unstructured) *nodeStatus {
	key, labels := keyOf(node), node.GetLabels()
	n := &nodeStatus{
		Node: Node{
			Name:               key.snapshotName(),
			Created:            node.GetCreationTimestamp().Time,
			Labels:             labels,
			Suspended:          manifest.Get[bool](node.Object, "spec", "suspend"),
			GenerationObserved: generationObserved(node),
		},
		generation: node.GetGeneration(),
		labelledBy: objectKey{kind: kustomizationKind, namespace: labels[manifest.FluxNamespaceLabel], name: labels[manifest.FluxNameLabel]},
	}
	n.Ready = n.GenerationObserved && currentCondition(node, meta.ReadyCondition).Status == metav1.ConditionTrue
	// When a node is suspended, Flux observes the new generation but leaves the conditions as they are.
	n.succeeded = n.Ready || n.Suspended && conditionOf(node, meta.ReadyCondition).Status == metav1.ConditionTrue
	for _, dependency := range manifest.MapsAt(node.Object, "spec", "dependsOn") {
		n.DependsOn = append(n.DependsOn, referenceTo(key.kind, dependency, key.namespace).snapshotName())
	}
	return n
}

// referenceTo reads a reference with a name and an optional namespace.
func referenceTo(kind schema.GroupKind, reference manifest.Fields, defaultNamespace string) objectKey {
	key := objectKey{kind: kind, namespace: manifest.Get[string](reference, "namespace"), name: manifest.Get[string](reference, "name")}
	if key.namespace == "" {
		key.namespace = defaultNamespace
	}
	return key
}

// sourceReference reads a reference that also has the kind of a source.
func sourceReference(reference manifest.Fields, defaultNamespace string) objectKey {
	return referenceTo(sourceKind(manifest.Get[string](reference, "kind")), reference, defaultNamespace)
}

// readInventory fills in the objects whose health counts. n.waits has to be set before.
func (n *nodeStatus) readInventory(node *unstructured.Unstructured) {
	if manifest.Get[manifest.Fields](node.Object, "spec", "kubeConfig") != nil {
		if !n.waits {
			n.Unreadable = "its spec.kubeConfig applies to another cluster, whose objects the hub cannot read: make Flux wait for them"
		}
		return
	}
	for _, check := range manifest.MapsAt(node.Object, "spec", "healthCheckExprs") {
		group, _, _ := strings.Cut(manifest.Get[string](check, "apiVersion"), "/")
		n.checkedByFlux = append(n.checkedByFlux, schema.GroupKind{Group: group, Kind: manifest.Get[string](check, "kind")})
	}
	self := keyOf(node)
	for _, entry := range manifest.MapsAt(node.Object, "status", "inventory", "entries") {
		id, err := object.ParseObjMetadata(manifest.Get[string](entry, "id"))
		if err != nil {
			n.Unreadable = "its inventory cannot be read: " + phrase.Cause(err)
			return
		}
		key := objectKey{kind: id.GroupKind, namespace: id.Namespace, name: id.Name}
		if key == self || !mayHaveHealth(key.kind) {
			continue
		}
		i := slices.IndexFunc(n.inventory, func(part inventoryKind) bool { return part.kind == key.kind })
		if i < 0 {
			i = len(n.inventory)
			n.inventory = append(n.inventory, inventoryKind{kind: key.kind})
		}
		n.inventory[i].objects = append(n.inventory[i].objects, key)
	}
}
