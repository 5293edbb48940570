package flux

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

// manualPinManager is the field manager of the pins that people set with tideway rollout pin or undo.
const manualPinManager = "tideway-rollout"

// PinWrite sets or removes a Wavefront's pin on one GitRepository or OCIRepository.
type PinWrite struct {
	// Source is the name of the source, as in a Snapshot. The write fails unless the object still has ResourceVersion.
	Source, ResourceVersion string
	// Wavefront is the name of the Wavefront that owns the pin.
	Wavefront string
	// Commit is the new pin, which is a digest for an OCIRepository. If it is empty, the write removes the pin and the Wavefront's annotations.
	Commit string
	// Previous is the commit that tideway rollout undo goes back to. It may be empty.
	Previous string
	// PinnedRef stands for the repository and the ref that the source follows now. MovedBy is the commit that last made the
	// source follow another. Both are recorded in annotations, unless they are empty.
	PinnedRef, MovedBy string
	// PinnedAt is recorded in an annotation. If it is zero, the time of the write is recorded.
	PinnedAt time.Time
}

// PinClient reads and writes the pins of the GitRepositories and OCIRepositories on one cluster.
type PinClient struct{ Client dynamic.Interface }

// pinTarget is a source that can be pinned, and where its pin is kept.
type pinTarget struct {
	kind, resource, namespace, name string
	// field is the pin's field in spec.ref.
	field string
}

func pinTargetOf(source string) pinTarget {
	target := pinTarget{kind: gitRepositoryKind.Kind, resource: "gitrepositories", field: "commit"}
	if rest, isOCI := strings.CutPrefix(source, ociRepositoryKind.Kind+"/"); isOCI {
		target, source = pinTarget{kind: ociRepositoryKind.Kind, resource: "ocirepositories", field: "digest"}, rest
	}
	target.namespace, target.name, _ = strings.Cut(source, "/")
	return target
}

// clientFor returns a client for the kind and the namespace of a source, and the name of its object.
func (p PinClient) clientFor(source string) (_ dynamic.ResourceInterface, name string) {
	target := pinTargetOf(source)
	return p.Client.Resource(sourcev1.GroupVersion.WithResource(target.resource)).Namespace(target.namespace), target.name
}

// Get reads a GitRepository or an OCIRepository from the API server. The source is named as in a Snapshot.
func (p PinClient) Get(ctx context.Context, source string) (*Source, error) {
	client, name := p.clientFor(source)
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return parseSource(object), nil
}

// apply sends a write as the Wavefronts' field manager, and returns the stored object. The apply is not forced, so it
// fails with a conflict where it would replace someone else's pin.
func (p PinClient) apply(ctx context.Context, write PinWrite) (*unstructured.Unstructured, error) {
	object := applyConfiguration(write)
	if write.PinnedAt.IsZero() {
		write.PinnedAt = time.Now()
	}
	if write.Commit != "" {
		annotations := map[string]string{
			v1alpha1.WavefrontAnnotation:      write.Wavefront,
			v1alpha1.PinnedAtAnnotation:       write.PinnedAt.UTC().Format(metav1.RFC3339Micro),
			v1alpha1.PreviousCommitAnnotation: write.Previous,
			v1alpha1.PinnedCommitAnnotation:   write.Commit,
			v1alpha1.PinnedRefAnnotation:      write.PinnedRef,
			v1alpha1.MovedByAnnotation:        write.MovedBy,
		}
		maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
		object.SetAnnotations(annotations)
	}
	client, name := p.clientFor(write.Source)
	return client.Apply(ctx, name, object, metav1.ApplyOptions{FieldManager: v1alpha1.PinManager})
}

// applyConfiguration returns a source for server-side apply whose only field is the pin. Without a commit it has
// no fields, and applying it removes all that its field manager owns.
func applyConfiguration(write PinWrite) *unstructured.Unstructured {
	target := pinTargetOf(write.Source)
	object := &unstructured.Unstructured{Object: manifest.Fields{}}
	if write.Commit != "" {
		object.Object["spec"] = manifest.Fields{"ref": manifest.Fields{target.field: write.Commit}}
	}
	object.SetGroupVersionKind(sourcev1.GroupVersion.WithKind(target.kind))
	object.SetNamespace(target.namespace)
	object.SetName(target.name)
	object.SetResourceVersion(write.ResourceVersion)
	return object
}

// PinManually pins a source on behalf of a person, in place of any other pin. No Wavefront moves the source until Release.
func (p PinClient) PinManually(ctx context.Context, s *Source, commit string) error {
	client, name := p.clientFor(s.Name)
	object := applyConfiguration(PinWrite{Source: s.Name, ResourceVersion: s.ResourceVersion, Commit: commit})
	_, err := client.Apply(ctx, name, object, metav1.ApplyOptions{FieldManager: manualPinManager, Force: true})
	return err
}

// Release hands someone else's pin over to a Wavefront. The pin stays in place throughout, because without it Flux
// would at once move the source to the tip of its ref.
func (p PinClient) Release(ctx context.Context, s *Source, wavefront string) error {
	// Applying the same value makes the Wavefronts' field manager a joint owner of the pin.
	shared, err := p.apply(ctx, PinWrite{
		Source: s.Name, ResourceVersion: s.ResourceVersion, Wavefront: wavefront, Commit: s.Pin, PinnedRef: s.PinnedRef, MovedBy: s.MovedBy,
	})
	if err != nil {
		return err
	}
	// Then take the pin out of the managedFields of all other owners.
	entries := manifest.Get[manifest.List](shared.Object, "metadata", "managedFields")
	for _, entry := range entries {
		if fields, _ := entry.(manifest.Fields); fields["manager"] != v1alpha1.PinManager {
			delete(manifest.Get[manifest.Fields](fields, "fieldsV1", "f:spec", "f:ref"), "f:"+pinTargetOf(s.Name).field)
		}
	}
	metadata := manifest.Fields{"resourceVersion": shared.GetResourceVersion(), "managedFields": entries}
	patch, err := json.Marshal(manifest.Fields{"metadata": metadata})
	if err != nil {
		return fmt.Errorf("encode the field managers: %w", err)
	}
	client, name := p.clientFor(s.Name)
	_, err = client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manualPinManager})
	return err
}
