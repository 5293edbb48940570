package kustomize

import (
	"errors"
	"path"

	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// longRunBudget bounds the memory of all long runs of the process together, at that of the largest run that the limits allow.
var longRunBudget = semaphore.NewWeighted(maxBytes)

// minObjectBytes is the least that an object or a kustomization counts for in longRunBudget.
const minObjectBytes = 4 << 10

var errCrash = errors.New("it crashes on this input: known causes are annotations or labels that are written as a list, " +
	"and an entry of images whose name is not a valid regular expression")

// run is one run of kustomize, for a part or for a whole build.
type run struct {
	fsys filesys.FileSystem
	// dir is the directory of the root kustomization, below mountPoint.
	dir  string
	size workload
	// ownSchema has to be true if any kustomization of the run sets "openapi".
	ownSchema bool
}

// each runs kustomize, and calls visit for each object. It turns a panic of kustomize, or of a method of an object, into an error.
func (r run) each(visit func(*resource.Resource) error) (err error) {
	defer func() {
		if recover() != nil {
			err = errCrash
		}
	}()
	r.whenAdmitted(func() { err = r.build(visit) })
	return err
}

// whenAdmitted calls use once the run may start. A short run with the built-in schema never waits for a long run.
func (r run) whenAdmitted(use func()) {
	switch {
	case r.ownSchema:
		withOwnSchema(use)
	case r.size.within(shortRun):
		withBuiltInSchema(use)
	default:
		// With origin annotations, kustomize notes each application in its object.
		weight := int64(min(maxBytes, max(r.size.bytes, minObjectBytes*max(r.size.objects, r.size.layers), 32*r.size.applications)))
		retryUntil(func() bool { return longRunBudget.TryAcquire(weight) })
		defer longRunBudget.Release(weight)
		globalSchema.longRuns.RLock()
		defer globalSchema.longRuns.RUnlock()
		withBuiltInSchema(use)
	}
}

func (r run) build(visit func(*resource.Resource) error) error {
	options := krusty.MakeDefaultOptions()
	// As in Flux, a kustomization may refer to files above its own directory.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(r.fsys, path.Join(mountPoint, r.dir))
	if err != nil {
		return err
	}
	for _, object := range built.Resources() {
		if err := visit(object); err != nil {
			return err
		}
	}
	return nil
}
