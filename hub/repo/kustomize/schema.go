package kustomize

import (
	"sync"
	"time"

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
	// longRuns is held for reading by each long run. A goroutine that waits in Lock holds up all new readers, so a run
	// with its own schema first gets longRuns with TryLock. It then has only short runs to wait for.
	longRuns sync.RWMutex
	// ownSchemaQueue lets the runs with their own schemas take turns.
	ownSchemaQueue sync.Mutex
}

// withBuiltInSchema calls use while kyaml has its built-in schema. Such calls do not wait for each other.
// If use can take long, the caller has to hold globalSchema.longRuns for reading.
func withBuiltInSchema(use func()) {
	globalSchema.RLock()
	defer globalSchema.RUnlock()
	globalSchema.load.Do(func() { openapi.Schema() })
	use()
}

// withOwnSchema calls use while nothing else uses kyaml, which starts without a schema as it does in a new process.
// It waits until no long run is in progress, and holds up no run with the built-in schema meanwhile.
func withOwnSchema(use func()) {
	globalSchema.ownSchemaQueue.Lock()
	defer globalSchema.ownSchemaQueue.Unlock()
	retryUntil(globalSchema.longRuns.TryLock)
	defer globalSchema.longRuns.Unlock()
	globalSchema.Lock()
	defer globalSchema.Unlock()
	globalSchema.load = sync.Once{}
	openapi.ResetOpenAPI()
	defer openapi.ResetOpenAPI()
	use()
}

// retryUntil waits for a lock without joining its queue, in which the caller would hold up those behind it.
func retryUntil(acquire func() bool) {
	for !acquire() {
		time.Sleep(20 * time.Millisecond)
	}
}

// builtInScope reports whether the built-in schema knows a type, and whether the type is namespaced there.
func builtInScope(t yaml.TypeMeta) (namespaced, known bool) {
	withBuiltInSchema(func() { namespaced, known = openapi.IsNamespaceScoped(t) })
	return namespaced, known
}
