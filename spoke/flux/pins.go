package flux

import (
	"context"
	"encoding/json"
	"fmt"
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

// HandManager is the field manager of tideway rollout pin.
const HandManager = "tideway-rollout"

var sources = sourcev1.GroupVersion.WithResource("gitrepositories")

// PinWrite is a write to one version of a source. Without a Commit, it gives back all that the Wavefronts have there.
type PinWrite struct {
	Source, ResourceVersion     string
	Wavefront, Commit, Previous string
	// PinnedAt is zero for the time of the write.
	PinnedAt time.Time
}

// Pins writes those of one cluster.
type Pins struct{ Client dynamic.Interface }

func (p Pins) at(source string) (_ dynamic.ResourceInterface, name string) {
	namespace, name, _ := strings.Cut(source, "/")
	return p.Client.Resource(sources).Namespace(namespace), name
}

// Get returns a source as it is now.
func (p Pins) Get(ctx context.Context, source string) (*Source, error) {
	client, name := p.at(source)
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return parseSource(object), nil
}

// Write forces nothing, so it never replaces someone else's pin.
func (p Pins) Write(ctx context.Context, m PinWrite) error {
	_, err := p.write(ctx, m)
	return err
}

func (p Pins) write(ctx context.Context, m PinWrite) (*unstructured.Unstructured, error) {
	object := intent(m)
	if m.PinnedAt.IsZero() {
		m.PinnedAt = time.Now()
	}
	if m.Commit != "" {
		annotations := map[string]string{v1alpha1.WavefrontAnnotation: m.Wavefront, v1alpha1.PinnedAtAnnotation: m.PinnedAt.UTC().Format(metav1.RFC3339Micro)}
		if m.Previous != "" {
			annotations[v1alpha1.PreviousCommitAnnotation] = m.Previous
		}
		object.SetAnnotations(annotations)
	}
	client, name := p.at(m.Source)
	return client.Apply(ctx, name, object, metav1.ApplyOptions{FieldManager: v1alpha1.PinManager})
}

func intent(m PinWrite) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: manifest.Fields{}}
	if m.Commit != "" {
		object.Object["spec"] = manifest.Fields{"ref": manifest.Fields{"commit": m.Commit}}
	}
	namespace, name, _ := strings.Cut(m.Source, "/")
	object.SetGroupVersionKind(GitRepository)
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetResourceVersion(m.ResourceVersion)
	return object
}

// Hold pins a source by hand.
func (p Pins) Hold(ctx context.Context, s *Source, commit string) error {
	client, name := p.at(s.Name)
	_, err := client.Apply(ctx, name, intent(PinWrite{Source: s.Name, ResourceVersion: s.ResourceVersion, Commit: commit}), metav1.ApplyOptions{FieldManager: HandManager, Force: true})
	return err
}

// Release makes someone's pin that of a Wavefront. Were it removed instead, the source would jump to its tip.
func (p Pins) Release(ctx context.Context, s *Source, wavefront string) error {
	shared, err := p.write(ctx, PinWrite{Source: s.Name, ResourceVersion: s.ResourceVersion, Wavefront: wavefront, Commit: s.Pin})
	if err != nil {
		return err
	}
	entries := manifest.Get[manifest.List](shared.Object, "metadata", "managedFields")
	for _, entry := range entries {
		if fields, _ := entry.(manifest.Fields); fields["manager"] != v1alpha1.PinManager {
			delete(manifest.Get[manifest.Fields](fields, "fieldsV1", "f:spec", "f:ref"), "f:commit")
		}
	}
	patch, err := json.Marshal(manifest.Fields{"metadata": manifest.Fields{"resourceVersion": shared.GetResourceVersion(), "managedFields": entries}})
	if err != nil {
		return fmt.Errorf("encode the field managers: %w", err)
	}
	client, name := p.at(s.Name)
	_, err = client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: HandManager})
	return err
}
