package fleet

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cuelabs.dev/go/oci/ociregistry"
	"cuelabs.dev/go/oci/ociregistry/ociauth"
	"cuelabs.dev/go/oci/ociregistry/ociclient"
	"cuelang.org/go/mod/modregistry"
	"cuelang.org/go/mod/module"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
)

// The media types of a module, as Timoni writes them.
const (
	ModuleConfig  = "application/vnd.timoni.config.v1+json"
	ModuleContent = "application/vnd.timoni.content.v1.tar+gzip"
)

// Registry is a real OCI registry (CNCF Distribution) that serves plain HTTP, and a client for pushing to it.
type Registry struct {
	*Process
	Host string
	// Password is the password of the user "robot". It is empty for a public registry.
	Password string
	dir      string
	client   ociregistry.Interface
}

// StartRegistry starts a registry that keeps its files in dir. A private registry requires a password.
func StartRegistry(ctx context.Context, dir string, private bool) (_ *Registry, err error) {
	program, installErr := Install(ctx, "docker-registry")
	r := &Registry{dir: dir}
	r.Host, err = freeAddress(ctx)
	if err := errors.Join(installErr, err, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	config := fmt.Sprintf("version: 0.1\nlog: {level: error, accesslog: {disabled: true}}\nhttp: {addr: %q}\nstorage: {filesystem: {rootdirectory: %q}}\n", r.Host, dir)
	if private {
		r.Password = rand.Text()
		hash, err := bcrypt.GenerateFromPassword([]byte(r.Password), bcrypt.MinCost)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "users"), append([]byte("robot:"), hash...), 0o600)); err != nil {
			return nil, err
		}
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", filepath.Join(dir, "users"))
	}
	if err := errors.Join(r.connect(), os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600)); err != nil {
		return nil, err
	}
	r.Process, err = startProcess(filepath.Join(dir, "registry.log"), nil, program, "serve", filepath.Join(dir, "config.yml"))
	if err != nil {
		return nil, err
	}
	if err := Poll(ctx, func() error { _, err := Fetch(ctx, "http://"+r.Host); return err }); err != nil {
		r.Kill()
		return nil, fmt.Errorf("start the registry: %w\n%s", err, r.Log())
	}
	return r, nil
}

// RegistryAt returns a client for a registry that is already running. The result has no Process.
func RegistryAt(host string) (*Registry, error) {
	r := &Registry{Host: host}
	return r, r.connect()
}

func (r *Registry) connect() (err error) {
	transport := ociauth.NewStdTransport(ociauth.StdTransportParams{Config: r, Transport: &http.Transport{}})
	r.client, err = ociclient.New(r.Host, &ociclient.Options{Insecure: true, Transport: transport})
	return err
}

// NewRegistry starts a registry, and kills it when the test ends.
func NewRegistry(t *testing.T, private bool) *Registry {
	t.Helper()
	Require(t, "docker-registry")
	r, err := StartRegistry(t.Context(), t.TempDir(), private)
	require.NoError(t, err)
	t.Cleanup(r.Kill)
	return r
}

// EntryForRegistry implements ociauth.Config.
func (r *Registry) EntryForRegistry(string) (ociauth.ConfigEntry, error) {
	return ociauth.ConfigEntry{Username: "robot", Password: r.Password}, nil
}

// URL returns the oci:// URL of a repository in the registry.
func (r *Registry) URL(repository string) string { return "oci://" + r.Host + "/" + repository }

// BlobPath returns the path of the file in which the registry stores the blob with this content.
func (r *Registry) BlobPath(content []byte) string {
	hex := digest.FromBytes(content).Encoded()
	return filepath.Join(r.dir, "docker", "registry", "v2", "blobs", "sha256", hex[:2], hex, "data")
}

// Layer is a layer of an OCI artifact, with its media type.
type Layer struct {
	Type    string
	Content []byte
}

// Push stores an artifact, and returns its digest.
func (r *Registry) Push(ctx context.Context, repository, tag, configType string, layers ...Layer) (string, error) {
	var blobs []ocispec.Descriptor
	for _, layer := range append([]Layer{{Type: configType, Content: []byte("{}")}}, layers...) {
		blob := ocispec.Descriptor{MediaType: layer.Type, Digest: digest.FromBytes(layer.Content), Size: int64(len(layer.Content))}
		if _, err := r.client.PushBlob(ctx, repository, blob, bytes.NewReader(layer.Content)); err != nil {
			return "", err
		}
		blobs = append(blobs, blob)
	}
	manifest, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Config: blobs[0], Layers: blobs[1:],
		Annotations: map[string]string{ocispec.AnnotationVersion: strings.ReplaceAll(tag, "_", "+")},
	})
	if err != nil {
		return "", err
	}
	pushed, err := r.client.PushManifest(ctx, repository, tag, manifest, ocispec.MediaTypeImageManifest)
	return pushed.Digest.String(), err
}

// PushModule stores a module as Timoni does, with cue.mod in a layer of its own.
func (r *Registry) PushModule(ctx context.Context, repository, tag string, files Files) (string, error) {
	vendored, own := maps.Clone(files), maps.Clone(files)
	maps.DeleteFunc(vendored, func(name, _ string) bool { return !strings.HasPrefix(name, "cue.mod/") })
	maps.DeleteFunc(own, func(name, _ string) bool { return strings.HasPrefix(name, "cue.mod/") })
	return r.Push(ctx, repository, tag, ModuleConfig, Layer{ModuleContent, vendored.Tarball()}, Layer{ModuleContent, own.Tarball()})
}

// Publish stores a module as cue mod publish does. The name includes the version, as in example.com/shop@v1.2.3.
func (r *Registry) Publish(ctx context.Context, name string, files Files) error {
	version, err := module.ParseVersion(name)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for path, content := range files {
		file, _ := archive.Create(path)
		_, _ = file.Write([]byte(content))
	}
	_ = archive.Close()
	return modregistry.NewClient(r.client).PutModule(ctx, version, bytes.NewReader(packed.Bytes()), int64(packed.Len()))
}
