package kustomize

import (
	"errors"
	"path"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// globalSchema guards the only global state that a run of kustomize changes: kyaml's OpenAPI schema. Kyaml loads that schema
// at its first use, and reads it without a lock. Once the built-in schema is loaded, any number of runs can share it.
// A run in which a kustomization sets "openapi" replaces the schema, and so has to be the only run.
var globalSchema struct {
	sync.RWMutex
	// load loads the built-in schema, unless that has happened since the last reset.
	load sync.Once
}

// withBuiltInSchema calls use while kyaml has its built-in schema. Such calls do not wait for each other.
func withBuiltInSchema(use func()) {
	globalSchema.RLock()
	defer globalSchema.RUnlock()
	globalSchema.load.Do(func() { openapi.Schema() })
	use()
}

// withOwnSchema calls use while nothing else uses kyaml, which starts without a schema as it does in a new process.
func withOwnSchema(use func()) {
	globalSchema.Lock()
	defer globalSchema.Unlock()
	globalSchema.load = sync.Once{}
	openapi.ResetOpenAPI()
	defer openapi.ResetOpenAPI()
	use()
}

// builtInScope reports whether the built-in schema knows a type, and whether the type is namespaced there.
func builtInScope(t yaml.TypeMeta) (namespaced, known bool) {
	withBuiltInSchema(func() { namespaced, known = openapi.IsNamespaceScoped(t) })
	return namespaced, known
}

// runKustomize builds the kustomization in a directory below mountPoint. It turns a panic of kustomize into an error.
// ownSchema has to be true if any kustomization of the run sets "openapi".
func runKustomize(fsys filesys.FileSystem, dir string, ownSchema bool) (resources []*resource.Resource, err error) {
	withSchema := withBuiltInSchema
	if ownSchema {
		withSchema = withOwnSchema
	}
	defer func() {
		if recover() != nil {
			err = errors.New("it crashes on this input: a known cause is an entry of images whose name is not a valid regular expression")
		}
	}()
	withSchema(func() {
		options := krusty.MakeDefaultOptions()
		// As in Flux, a kustomization may refer to files above its own directory.
		options.LoadRestrictions = types.LoadRestrictionsNone
		built, runErr := krusty.MakeKustomizer(options).Run(fsys, path.Join(mountPoint, dir))
		err = runErr
		if err == nil {
			resources = built.Resources()
		}
	})
	return resources, err
}
