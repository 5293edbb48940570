package module

import (
	"cmp"
	"context"
	_ "crypto/sha512" // A source may be set to sha384 or sha512.
	"fmt"
	"net/http"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Artifact is what a source of Flux serves.
type Artifact struct{ URL, Revision, Digest string }

// SourceResource returns the resource of one of Flux's kinds of source.
func SourceResource(kind string) schema.GroupVersionResource {
	return sourcev1.GroupVersion.WithResource(map[string]string{
		sourcev1.GitRepositoryKind: "gitrepositories", sourcev1.OCIRepositoryKind: "ocirepositories", sourcev1.BucketKind: "buckets",
	}[kind])
}

// ArtifactOf returns a *problem.Problem for a source that has none. One that fails still serves its last.
func ArtifactOf(object *unstructured.Unstructured) (Artifact, error) {
	var source interface {
		sourcev1.Source
		conditions.Getter
	}
	switch object.GetKind() {
	case sourcev1.GitRepositoryKind:
		source = &sourcev1.GitRepository{}
	case sourcev1.OCIRepositoryKind:
		source = &sourcev1.OCIRepository{}
	default:
		source = &sourcev1.Bucket{}
	}
	name := object.GetKind() + " " + object.GetName()
	switch err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, source); {
	case err != nil:
		return Artifact{}, problem.New(v1alpha1.SourceNotReadyReason, "cannot read %s: %s", name, phrase.Cause(err))
	case source.GetArtifact() == nil:
		return Artifact{}, problem.New(v1alpha1.SourceNotReadyReason, "%s has no artifact: %s", name,
			phrase.Line(cmp.Or(conditions.GetMessage(source, meta.ReadyCondition), "check that source-controller runs")))
	}
	a := source.GetArtifact()
	return Artifact{URL: a.URL, Revision: phrase.Line(a.Revision), Digest: a.Digest}, nil
}

// Module returns the artifact as the archive of a module.
func (a Artifact) Module() Module {
	return Module{Origin: a.URL, Version: a.Revision, ModuleVersion: cue.DevelVersion, Digest: a.Digest, Download: func(ctx context.Context) (cue.ModuleArchive, error) {
		data, err := a.download(ctx)
		if err != nil {
			return cue.ModuleArchive{}, problem.From(fmt.Errorf("download the source's artifact: %w", err), v1alpha1.FetchFailedReason)
		}
		return cue.ModuleArchive{Layers: [][]byte{data}}, nil
	}}
}

// inClusterClient leaves out a proxy, which is for the way out.
var inClusterClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: fetchTimeout}

func (a Artifact) download(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := inClusterClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s; check that source-controller runs, and that network policies let the hub reach it", phrase.Cause(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("source-controller answers HTTP %d", response.StatusCode)
	} else if response.ContentLength > MaxSize {
		return nil, errTooLarge
	}
	return readVerified(response.Body, MaxSize, digest.Digest(a.Digest))
}
