// Package cue evaluates a CUE module: it renders the module's objects from values, and runs the module's health checks.
//
// A module is untrusted code. It is unpacked and evaluated in a child process, under limits on time and memory, and its files
// exist only in the memory of that process. So a module that crashes or runs away fails alone, and can read no files other
// than its own and those of its dependencies.
//
// Limits.Run is the parent's side, and Serve is the child's side.
package cue

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
)

// DevelVersion is the moduleVersion of a module that has no semantic version, such as a module from a folder or a Flux source.
const DevelVersion = "0.0.0-devel"

// These limit the input and the output of one evaluation.
const (
	// MaxUnpacked, in bytes, and MaxFiles apply to a module together with its dependencies.
	MaxUnpacked = 128 << 20
	MaxFiles    = 20_000
	// MaxObjects is how many objects a module may render.
	MaxObjects = 2000
	// MaxDeclared is how many releases a package may declare.
	MaxDeclared = 100
	// maxOutput is the size, in bytes of JSON, of all the objects or declarations.
	maxOutput = 16 << 20
)

// ModuleArchive is the files of a module, still packed as they were downloaded.
type ModuleArchive struct {
	// Layers are all unpacked into the same folder. Each layer is a gzipped tar file, or a zip file if Zip is set.
	Layers [][]byte
	Zip    bool
}

// EvalInput is everything that the result of an evaluation depends on, apart from the module's files.
type EvalInput struct {
	// Path is the folder of the CUE package within the archive.
	Path string
	// The module receives these four through its @tag attributes.
	Name, Namespace, KubeVersion, ModuleVersion string
	// Values is a JSON object.
	Values json.RawMessage
	// Secrets are the values within Values that came from a Secret.
	Secrets redact.Secrets
	// Detect asks what the package is. For a module, the result then has only IsModule set.
	// Any other package is evaluated for the releases that it declares.
	Detect bool
	// Live are objects from a cluster, in JSON. If there are any, the module's health checks run on them, and nothing is rendered.
	Live []json.RawMessage
}

// EvalRequest is all that the child process is given for one evaluation.
type EvalRequest struct {
	EvalInput
	Module ModuleArchive
	// Dependencies are keyed by module path and version, such as example.com/schemas@v1.2.3.
	Dependencies map[string]ModuleArchive
}

// EvalResult is the result of an evaluation. Equal requests give equal results, so a result can be cached.
type EvalResult struct {
	// MissingDependencies are the modules that the request has to include. If there are any, nothing has been evaluated:
	// the caller downloads them, and repeats the request.
	MissingDependencies []string
	// IsModule is true if the package is named main and has a top-level field timoni.
	IsModule bool
	// Problem says what is wrong with the module or the values. Its message shows no secret value.
	Problem *problem.Problem
	// NeededFullMemory is for a caller that first tries with a part of the memory, to note that the part was not enough.
	NeededFullMemory bool

	// Steps are the rendered objects, in the order in which they are to be applied.
	Steps []ApplyStep
	// HealthCheckKinds are the kinds that the module has health checks for. An empty Kind stands for the whole group.
	HealthCheckKinds []schema.GroupKind
	// Health has one status for each object in the input's Live, in the same order.
	Health []HealthStatus
	// Declared are the ModuleReleases and BundleReleases that the package declares, in JSON.
	Declared []json.RawMessage
}

// ApplyStep is one field of a module's timoni.apply: a list of objects that are applied together.
type ApplyStep struct {
	Name    string
	Objects []json.RawMessage
}

// HealthStatus is what a module's health check says about an object.
type HealthStatus string

// Each status has the name of a boolean field in a health check. The first of these fields that is true decides.
const (
	InProgress HealthStatus = "inProgress"
	Failed     HealthStatus = "failed"
	Current    HealthStatus = "current"
)
