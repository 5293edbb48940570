package module

import (
	"context"
	"encoding/json"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/internal/problem"
)

// The media types of a module in an OCI registry, and in a CUE registry.
const (
	ConfigType     = "application/vnd.timoni.config.v1+json"
	ContentType    = "application/vnd.timoni.content.v1.tar+gzip"
	cueConfigType  = "application/vnd.cue.module.v1+json"
	cueContentType = "application/zip"
)

const (
	// maxManifest is in bytes.
	maxManifest = 1 << 20
	maxLayers   = 64
)

// manifest fetches and verifies the OCI manifest with a digest.
func (r registryRepository) manifest(ctx context.Context, id digest.Digest) (manifest ocispec.Manifest, _ error) {
	content, err := r.client.GetManifest(ctx, r.name, id)
	if err != nil {
		return manifest, err
	}
	defer content.Close()
	data, err := readVerified(content, maxManifest, id)
	if err != nil {
		return manifest, err
	}
	err = json.Unmarshal(data, &manifest)
	return manifest, err
}

// download fetches the layers that hold a module's files, and ignores the manifest's other layers. MaxSize applies to their
// sum.
func (r registryRepository) download(ctx context.Context, id digest.Digest) (cue.ModuleArchive, error) {
	archive := cue.ModuleArchive{Zip: r.isCUE}
	configType, contentType := ConfigType, ContentType
	if r.isCUE {
		configType, contentType = cueConfigType, cueContentType
	}
	manifest, err := r.manifest(ctx, id)
	if err != nil {
		return archive, err
	}
	if manifest.Config.MediaType != configType {
		return archive, problem.New(v1alpha1.InvalidModuleReason,
			"%s is no module: its config has the type %.100q, not %s", r.origin, manifest.Config.MediaType, configType)
	}
	left := int64(MaxSize)
	for _, layer := range manifest.Layers {
		if layer.MediaType != contentType {
			continue
		}
		if layer.Size > left || len(archive.Layers) == maxLayers {
			return archive, errTooLarge
		}
		data, err := r.blob(ctx, layer.Digest, left)
		if err != nil {
			return archive, err
		}
		archive.Layers = append(archive.Layers, data)
		left -= int64(len(data))
	}
	if len(archive.Layers) == 0 {
		return archive, problem.New(v1alpha1.InvalidModuleReason, "%s is no module: it has no layer of the type %s", r.origin, contentType)
	}
	return archive, nil
}

// blob fetches and verifies one layer, of at most limit bytes.
func (r registryRepository) blob(ctx context.Context, id digest.Digest, limit int64) ([]byte, error) {
	content, err := r.client.GetBlob(ctx, r.name, id)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return readVerified(content, limit, id)
}
