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

// Archive is the files of a module as they came.
type Archive struct {
	// Layers unpack into one folder. Each is a gzipped tar file, unless Zip is set.
	Layers [][]byte
	Zip    bool
}

// Input is all that a result depends on, beside the files.
type Input struct {
	// Path is the package's folder in the archive.
	Path                                        string
	Name, Namespace, KubeVersion, ModuleVersion string
	// Values is a JSON object, and Secrets those of its values that came from a Secret.
	Values  json.RawMessage
	Secrets redact.Secrets
	// Survey evaluates a package of declarations, and of a module only says that it is one.
	Survey bool
	// Live are objects of a cluster. With any, the module's health checks judge them, and nothing is rendered.
	Live []json.RawMessage
}

// Request is one evaluation.
type Request struct {
	Input
	Module Archive
	// Dependencies are by path and version, as example.com/schemas@v1.2.3.
	Dependencies map[string]Archive
}

// Result is what came of a Request. The same Request always gives the same.
type Result struct {
	// Needs are the dependencies that the Request lacks. With any, nothing else is set.
	Needs []string
	// IsModule is false for a package that has no field timoni.
	IsModule bool
	// Problem shows no secret.
	Problem *problem.Problem

	Steps []Step
	// Checked are the kinds that the module has health checks for. An empty Kind stands for the whole group.
	Checked []schema.GroupKind
	// Verdicts are on the live objects, in their order.
	Verdicts []Verdict
	// Declared are ModuleReleases and BundleReleases.
	Declared []json.RawMessage
}

// Step is objects that are applied together.
type Step struct {
	Name    string
	Objects []json.RawMessage
}

// Verdict is what a health check says of an object.
type Verdict string

// The verdicts, in the order in which they are tried. Each is named like its field in the check.
const (
	InProgress Verdict = "inProgress"
	Failed     Verdict = "failed"
	Current    Verdict = "current"
)
