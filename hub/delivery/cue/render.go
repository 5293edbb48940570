// Package cue turns a CUE module and values into objects.
//
// A module is a stranger's program. It is unpacked and evaluated in a child process, under limits on time and memory,
// and its files exist only in that one's memory: whatever it does, it fails alone, and reads nothing but itself.
package cue

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
)

// DevelVersion is the moduleVersion of a module that comes from no registry.
const DevelVersion = "0.0.0-devel"

// The limits on what goes in and what comes out.
const (
	MaxUnpacked = 128 << 20
	MaxFiles    = 20_000
	MaxObjects  = 2000
	// MaxDeclared is for the releases that a package declares.
	MaxDeclared = 100
	maxOutput   = 16 << 20
)

// ModuleArchive is the files of a module as they came.
type ModuleArchive struct {
	// Layers unpack into one folder. Each is a gzipped tar file, unless Zip is set.
	Layers [][]byte
	Zip    bool
}

// EvalInput is all that a result depends on, beside the files.
type EvalInput struct {
	// Path is the package's folder in the archive.
	Path                                        string
	Name, Namespace, KubeVersion, ModuleVersion string
	// Values is a JSON object, and Secrets those of its values that came from a Secret.
	Values  json.RawMessage
	Secrets redact.Secrets
	// Detect evaluates a package of declarations, and of a module only says that it is one.
	Detect bool
	// Live are objects of a cluster. With any, the module's health checks judge them, and nothing is rendered.
	Live []json.RawMessage
}

// EvalRequest is one evaluation.
type EvalRequest struct {
	EvalInput
	Module ModuleArchive
	// Dependencies are by path and version, as example.com/schemas@v1.2.3.
	Dependencies map[string]ModuleArchive
}

// EvalResult is what came of a Request. The same Request always gives the same.
type EvalResult struct {
	// MissingDependencies are the dependencies that the Request lacks. With any, nothing else is set.
	MissingDependencies []string
	// IsModule is false for a package that has no field timoni.
	IsModule bool
	// Problem shows no secret.
	Problem *problem.Problem

	Steps []ApplyStep
	// HealthCheckKinds are the kinds that the module has health checks for. An empty Kind stands for the whole group.
	HealthCheckKinds []schema.GroupKind
	// Health are on the live objects, in their order.
	Health []HealthStatus
	// Declared are ModuleReleases and BundleReleases.
	Declared []json.RawMessage
}

// ApplyStep is objects that are applied together.
type ApplyStep struct {
	Name    string
	Objects []json.RawMessage
}

// HealthStatus is what a health check says of an object.
type HealthStatus string

// The verdicts, in the order in which they are tried. Each is named like its field in the check.
const (
	InProgress HealthStatus = "inProgress"
	Failed     HealthStatus = "failed"
	Current    HealthStatus = "current"
)
