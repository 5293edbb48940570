package module

import (
	"cmp"
	"context"
	_ "crypto/sha512" // Flux's source-controller can be configured to use sha384 or sha512 digests.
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

// Artifact is the archive that Flux's source-controller serves for a GitRepository, an OCIRepository or a Bucket.
type Artifact struct{ URL, Revision, Digest string }

// SourceResource returns the API resource for the kind of a Flux source.
func SourceResource(kind string) schema.GroupVersionResource {
	return sourcev1.GroupVersion.WithResource(map[string]string{
		sourcev1.GitRepositoryKind: "gitrepositories",
		sourcev1.OCIRepositoryKind: "ocirepositories",
		sourcev1.BucketKind:        "buckets",
	}[kind])
}

// ArtifactOf returns the artifact in the status of a Flux source, or a *problem.Problem if the source has no artifact. The
// source need not be Ready, because a source that is failing still serves its last artifact.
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
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, source); err != nil {
		return Artifact{}, problem.New(v1alpha1.SourceNotReadyReason, "cannot read %s: %s", name, phrase.Cause(err))
	}
	artifact := source.GetArtifact()
	if artifact == nil {
		cause := cmp.Or(conditions.GetMessage(source, meta.ReadyCondition), "check that source-controller runs")
		return Artifact{}, problem.New(v1alpha1.SourceNotReadyReason, "%s has no artifact: %s", name, phrase.Line(cause))
	}
	return Artifact{URL: artifact.URL, Revision: phrase.Line(artifact.Revision), Digest: artifact.Digest}, nil
}

// Module returns a Module whose archive is the artifact.
func (a Artifact) Module() Module {
	download := func(ctx context.Context) (cue.ModuleArchive, error) {
		data, err := a.download(ctx)
		if err != nil {
			return cue.ModuleArchive{}, problem.From(fmt.Errorf("download the source's artifact: %w", err), v1alpha1.FetchFailedReason)
		}
		return cue.ModuleArchive{Layers: [][]byte{data}}, nil
	}
	return Module{Origin: a.URL, Version: a.Revision, ModuleVersion: cue.DevelVersion, Digest: a.Digest, Download: download}
}

// inClusterClient ignores HTTP_PROXY, because source-controller runs in the hub's own cluster and a proxy is for leaving that
// cluster.
var inClusterClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: fetchTimeout}

func (a Artifact) download(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := inClusterClient.Do(request)
	if err != nil {
		cause := cmp.Or(connectionFailure(err), "the answer is not HTTP")
		return nil, fmt.Errorf("%s; check that source-controller runs, and that network policies let the hub reach it", cause)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("source-controller answers HTTP %d", response.StatusCode)
	}
	if response.ContentLength > MaxSize {
		return nil, errTooLarge
	}
	return readVerified(response.Body, MaxSize, digest.Digest(a.Digest))
}
