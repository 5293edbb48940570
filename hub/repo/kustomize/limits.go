package kustomize

import (
	"fmt"
	"math"
)

// These limits bound the time and the memory of one build. A base that is included twice counts twice.
const (
	maxDepth = 32
	maxBytes = 64 << 20
	// maxRenderedBytes is for the JSON of all objects, which a Renderer keeps.
	maxRenderedBytes = 128 << 20
)

// workload is an amount of work for kustomize. Objects and kustomizations cost far more to process than their size suggests.
type workload struct {
	objects, layers, bytes int
	// applications counts the pairs of an object and a patch, a plugin or a similar entry that kustomize tries on that object.
	applications int
}

var (
	buildLimits = workload{objects: 100_000, layers: 25_000, bytes: maxBytes, applications: math.MaxInt}
	// runLimits are for one run of kustomize, whose time grows with the square of the objects.
	runLimits = workload{objects: 10_000, layers: 25_000, bytes: maxBytes, applications: 1_000_000}
	// shortRun is the most that kustomize renders in about a second.
	shortRun = workload{objects: 500, layers: 500, bytes: 2 << 20, applications: 10_000}
	// ownSchemaLimits are for a run with "openapi", for which all other runs wait.
	ownSchemaLimits = workload{objects: 2000, layers: 1000, bytes: maxBytes, applications: 200_000}
)

func (w workload) within(limits workload) bool { return w.excess(limits) == "" }

// excess names a limit that the workload exceeds, such as "500 objects". It returns "" if there is none.
func (w workload) excess(limits workload) string {
	switch {
	case w.objects > limits.objects:
		return fmt.Sprintf("%d objects", limits.objects)
	case w.layers > limits.layers:
		return fmt.Sprintf("%d kustomizations", limits.layers)
	case w.bytes > limits.bytes:
		return fmt.Sprintf("%d MiB", limits.bytes>>20)
	case w.applications > limits.applications:
		return fmt.Sprintf("%d pairs of an object and a transformer", limits.applications)
	}
	return ""
}

// limitsOfRun returns the limits for each run of kustomize in the build.
func (f *buildFS) limitsOfRun() workload {
	if f.ownSchema {
		return ownSchemaLimits
	}
	return runLimits
}

// checkBuildLimits returns a problem if what has been read so far is too much for any build.
func (f *buildFS) checkBuildLimits() error {
	if excess := f.read.excess(buildLimits); excess != "" {
		return f.build.Root.problemAt("", "the build has more than "+excess)
	}
	return nil
}

// checkWholeLimits returns a problem if a workload is too much for a build that is rendered whole.
func (f *buildFS) checkWholeLimits(w workload) error {
	excess := w.excess(f.limitsOfRun())
	if excess == "" {
		return nil
	}
	subject := "the build"
	if f.ownSchema {
		subject = "the build sets openapi and"
	}
	cause := fmt.Sprintf("%s has more than %s, and cannot be rendered in parts because %s", subject, excess, f.build.WhyWhole)
	return f.build.Root.problemAt("", cause)
}

// addRendered adds an object to the build. It returns a problem if the build's objects are then too large.
func (f *buildFS) addRendered(o *RenderedObject) error {
	if root := f.renderer.applied; root != nil {
		root.finishObject(o)
	}
	f.build.add(o)
	f.renderedBytes += len(o.JSON)
	if f.renderedBytes > maxRenderedBytes {
		clear(f.renderer.parts.current)
		return f.record(f.build.Root.problemAt("", fmt.Sprintf("the build renders more than %d MiB", maxRenderedBytes>>20)))
	}
	return nil
}
