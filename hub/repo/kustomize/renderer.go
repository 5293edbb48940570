package kustomize

import (
	"errors"
	"regexp"
	"strings"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
)

// Renderer renders one root kustomization, at any commit. It remembers what its latest renders have read and rendered,
// so that kustomize runs only on the objects that a change can affect. It is not safe for concurrent use.
type Renderer struct {
	file string
	// applied is set during RenderApplied.
	applied *appliedRoot
	// partSize is the usual number of objects in a part. A build with at most twice as many objects and entries is rendered whole.
	partSize int
	// wasIndivisible is true if the build has been rendered whole, and has not been rendered in parts since.
	wasIndivisible bool

	kustomizations recent[git.File, *Kustomization]
	files          recent[string, *fileSummary]
	patches        recent[patchSource, *patchSummary]
	// overLimit says for the text of each inline entry whether that text exceeds the YAML limits.
	overLimit recent[string, bool]
	parts     recent[digest, []partObject]
}

// NewRenderer returns a Renderer for the kustomization in a file. RenderApplied finds the file by itself.
func NewRenderer(file string) *Renderer {
	// At this size, kustomize's cost for each run and its cost for each pair of objects are both small.
	return &Renderer{file: file, partSize: 24}
}

// Veto returns an error to end a render, because one of its objects shows that the caller has no use for the result.
// A render may or may not call the Veto for each of its objects.
type Veto func(*RenderedObject) error

// NoVeto lets every render finish.
func NoVeto(*RenderedObject) error { return nil }

// Render builds the kustomization. It returns an error only if the repository cannot be read or veto returns one:
// whatever is wrong with the kustomization is in the build's Problems.
func (r *Renderer) Render(repo git.Dir, cache *document.ParseCache, veto Veto) (b *Build, err error) {
	defer func() {
		complete := err == nil && !b.Failed
		r.kustomizations.endRender(complete)
		r.files.endRender(complete)
		r.patches.endRender(complete)
		r.overLimit.endRender(complete)
		r.parts.endRender(complete)
	}()
	b, err = r.renderWithoutDuplicates(repo, cache, veto)
	if err == nil && b.Failed && r.applied != nil {
		b.Incomplete = new(r.applied.withoutOptions(*b.Incomplete))
		b.Problems[len(b.Problems)-1] = *b.Incomplete
	}
	return b, err
}

// renderWithoutDuplicates builds the kustomization, and leaves out the second of two documents that would fail the build.
func (r *Renderer) renderWithoutDuplicates(repo git.Dir, cache *document.ParseCache, veto Veto) (*Build, error) {
	b, err := r.render(repo, cache, withinLayer, veto)
	// Kustomize has no typed error for two objects with the same identity, so this matches its message.
	if err != nil || !b.Failed || !strings.Contains(b.Incomplete.Cause, "already registered id") {
		return b, err
	}
	// Equal documents in different layers are normally fine, because the layers can rename them. This failure shows
	// that some of them do collide, so try again with such duplicates left out.
	second, err := r.render(repo, cache, acrossLayers, veto)
	if err != nil || !second.Failed {
		return second, err
	}
	return b, nil
}

// duplicateScope says where two documents with the same identity have to be listed to count as duplicates.
type duplicateScope int

const (
	withinLayer duplicateScope = iota
	acrossLayers
)

// render builds the kustomization in parts if that is possible, and otherwise whole.
func (r *Renderer) render(repo git.Dir, cache *document.ParseCache, duplicates duplicateScope, veto Veto) (*Build, error) {
	f := newBuildFS(r, repo, cache, duplicates)
	// The first parts of a build can be wrong if a later part shows that the build is indivisible.
	if r.wasIndivisible {
		veto = NoVeto
	}
	loader := newTreeLoader(f)
	err := loader.renderInParts(veto)
	reason, indivisible := errors.AsType[indivisibleError](err)
	r.wasIndivisible = indivisible || r.wasIndivisible && err != nil
	if !indivisible {
		return f.result(err)
	}
	// Only the tracer needs the documents, and parsing them again costs little beside a whole render.
	for _, summary := range r.files.current {
		summary.documents = nil
		summary.documentsOf = git.ID{}
	}
	f.build.WhyWhole = string(reason)
	size := loader.wholeWorkload()
	if err := f.checkWholeLimits(size); err != nil {
		return f.result(f.record(err))
	}
	whole := newBuildFS(r, repo, cache, duplicates)
	whole.ownSchema = f.ownSchema
	whole.build.WhyWhole = f.build.WhyWhole
	return whole.result(run{fsys: whole, dir: whole.build.Root.Dir(), size: size, ownSchema: whole.ownSchema}.each(whole.addObject))
}

// result returns the build of a render that has ended with err.
func (f *buildFS) result(err error) (*Build, error) {
	if f.abort != nil {
		return nil, f.abort
	}
	b := f.build
	// A failure that the file system has recorded says more than the error that kustomize makes of it.
	failure := f.failure
	if failure == nil && err != nil {
		failure = new(document.NewProblem(document.FileLine{File: b.Root.File, Line: 1}, "kustomize fails: "+safeMessage(err)))
	}
	if failure != nil {
		b.Objects = nil
		b.byName = nil
		b.Failed = true
		b.Incomplete = failure
		b.Problems = append(b.Problems, *failure)
	}
	return b, nil
}

var (
	// errorWrapping matches the phrases that kustomize adds to an error for each layer that the error passes through.
	errorWrapping = regexp.MustCompile(`accumulating (resources|components): |` +
		`accumulation err='accumulating resources from '[^']*': [^']*does not exist': |recursed \w+ (of|from) path '[^']*': `)
	// quotedInput matches the rest of a message from the point at which kustomize starts to quote its input.
	quotedInput = regexp.MustCompile(
		"(?s)(\n|`| in object| with config|\\[patch:|literal source|\\{|map\\[|\\[\\d|illegal|invalid (utf|key)).*")
	// mountedPath matches what comes before the repository's own path in a path of a partFS.
	mountedPath = regexp.MustCompile(`(\.\./)*` + mountPrefix + `\d+/`)
)

// safeMessage shortens an error of kustomize for users, and cuts off any quoted input, which may hold secrets.
func safeMessage(err error) string {
	text := errorWrapping.ReplaceAllString(err.Error(), "")
	text = strings.ReplaceAll(text, mountPoint+"/", "")
	text = mountedPath.ReplaceAllString(text, "")
	return strings.TrimRight(quotedInput.ReplaceAllString(text, ""), ": ")
}
