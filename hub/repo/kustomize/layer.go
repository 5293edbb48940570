package kustomize

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// sourceDocument is a document in a file that a kustomization lists in "resources". See RenderedObject for its fields.
type sourceDocument struct {
	manifest.Identity
	document.FileLine
	marked, aloneInFile bool
	duplicate           *document.FileProblem
}

// addLayer adds a kustomization to the build's layers, and returns the version of it that kustomize gets to read.
// That version lacks whatever kustomize would download or execute, and the resources that would fail the whole build.
func (f *buildFS) addLayer(k *Kustomization) (*types.Kustomization, error) {
	if len(f.build.Layers) == 0 {
		f.build.Root = k
		f.keepOriginAnnotations = slices.Contains(k.BuildMetadata, types.OriginAnnotations)
	}
	f.build.Layers = append(f.build.Layers, k)
	switch {
	case k.Problem != nil:
		return nil, *k.Problem
	case f.depths[k.Dir()] >= maxDepth:
		return nil, k.problemAt("", fmt.Sprintf("kustomizations are nested more than %d deep", maxDepth))
	}
	if err := f.checkReferences(k); err != nil {
		return nil, err
	}
	if err := f.checkInlineEntries(k); err != nil {
		return nil, err
	}
	safe := k.Kustomization
	var err error
	safe.Resources, err = f.usableResources(k)
	if err != nil {
		return nil, err
	}
	safe.Generators, err = f.usableGenerators(k)
	if err != nil {
		return nil, err
	}
	if err := f.checkTransformers(k); err != nil {
		return nil, err
	}
	if len(k.HelmCharts) > 0 {
		f.markIncomplete(k.problemAt("helmChart", "Helm charts are not rendered"))
	}
	safe.HelmCharts = nil
	safe.Validators = nil
	// Origin annotations tell addObject which file each object comes from.
	if !f.keepOriginAnnotations {
		safe.BuildMetadata = append(slices.Clip(safe.BuildMetadata), types.OriginAnnotations)
	}
	// Kustomize prints a deprecation warning for commonLabels at every build, so give it the equivalent "labels" entry.
	if safe.CommonLabels != nil {
		safe.Labels = append(slices.Clip(safe.Labels), types.Label{Pairs: safe.CommonLabels, IncludeSelectors: true})
		safe.CommonLabels = nil
	}
	return &safe, nil
}

// markIncomplete records that the build leaves out something that could render any object.
func (f *buildFS) markIncomplete(p document.FileProblem) {
	f.build.Problems = append(f.build.Problems, p)
	if f.build.Incomplete == nil {
		f.build.Incomplete = &p
	}
}

// redact returns a reference in a form that is safe to show in a message. It drops the credentials and the query of a URL,
// and hides a secretGenerator's files altogether, because people list a secret value there by mistake.
func (k *Kustomization) redact(reference string) string {
	for _, g := range k.SecretGenerator {
		if slices.Contains(dataReferences(g.GeneratorArgs), reference) {
			return "a file of secretGenerator"
		}
	}
	reference, _, _ = strings.Cut(reference, "?")
	return reference[strings.LastIndex(reference, "@")+1:]
}

func (k *Kustomization) outsideProblem(reference string) document.FileProblem {
	return k.problemAt(reference, k.redact(reference)+" is outside the repository, and is not read")
}

// checkReferences fails the build if a component or an auxiliary file is outside the repository, or if an auxiliary file
// is missing. Unlike a resource, these cannot be left out, because they change other objects.
// It also records the components' depths and the generators' data files.
func (f *buildFS) checkReferences(k *Kustomization) error {
	auxiliary := k.auxiliaryReferences()
	for _, reference := range slices.Concat(k.Components, auxiliary) {
		if _, ok := k.resolve(reference); !ok {
			return k.outsideProblem(reference)
		}
	}
	for _, reference := range auxiliary {
		name, _ := k.resolve(reference)
		file := f.trackFile(name)
		if file.ID.IsZero() && !f.isDir(name) {
			return k.problemAt(reference, k.redact(reference)+" does not exist, or is a symlink")
		}
	}
	for _, component := range k.Components {
		dir, _ := k.resolve(component)
		f.trackDir(k, dir)
	}
	for _, g := range k.generators() {
		for _, reference := range dataReferences(g) {
			file, _ := k.resolve(reference)
			f.dataFiles.Insert(file)
		}
	}
	return nil
}

// checkInlineEntries fails the build if an inline patch or plugin exceeds the YAML limits, or is a URL.
// Kustomize treats an inline entry that does not parse as a path, and so would download such a URL.
func (f *buildFS) checkInlineEntries(k *Kustomization) error {
	inline := slices.DeleteFunc(k.plugins(), func(entry string) bool { return !isInline(entry) })
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) {
		inline = append(inline, patch.Patch)
	}
	for _, patch := range k.PatchesStrategicMerge {
		inline = append(inline, string(patch))
	}
	for _, text := range inline {
		overLimit, _ := f.renderer.overLimit.load(text, func() (bool, error) { return exceedsLimits(k.File, text), nil })
		if isRemote(text) || overLimit {
			return k.problemAt("patch", "an inline patch or plugin is a URL, or is past a limit")
		}
	}
	return nil
}

// exceedsLimits reports whether text, parsed as the content of the named file, exceeds a limit of package yamledit.
func exceedsLimits(name, text string) bool {
	problems := document.Parse(name, []byte(text)).Problems
	return len(problems) > 0 && problems[0].OverLimit
}

// trackDir records that parent includes a directory: it sets the directory's depth, and makes each file name that
// a kustomization there could have an input of the build. It reports whether the directory has a kustomization.
func (f *buildFS) trackDir(parent *Kustomization, dir string) (hasKustomization bool) {
	f.depths[dir] = max(f.depths[dir], f.depths[parent.Dir()]+1)
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file := f.trackFile(path.Join(dir, name))
		if !file.ID.IsZero() {
			hasKustomization = true
		}
	}
	return hasKustomization
}

// usableResources returns the entries of "resources" that kustomize can build. It records a problem for each other entry.
func (f *buildFS) usableResources(k *Kustomization) (usable []string, _ error) {
	listed := f.listed
	if f.duplicates == withinLayer {
		listed = map[manifest.Identity]*sourceDocument{}
	}
	for _, reference := range k.Resources {
		name, inside := k.resolve(reference)
		if !inside {
			f.markIncomplete(k.outsideProblem(reference))
			continue
		}
		file := f.trackFile(name)
		if !file.ID.IsZero() {
			if err := f.addResourceFile(file, listed); err != nil {
				return nil, err
			}
			usable = append(usable, reference)
			continue
		}
		hasKustomization := f.trackDir(k, name)
		_, err := f.repo.Sub(name)
		_, obstructed := errors.AsType[*git.ObstructedError](err)
		switch {
		case hasKustomization:
			usable = append(usable, reference)
		case obstructed:
			f.markIncomplete(k.problemAt(reference, reference+" is a symlink or a submodule, or is in one, and is not followed"))
		default:
			// The path has no file and no kustomization, so no object is missing from the build.
			problem := k.problemAt(reference, reference+" is neither a file nor a directory with a kustomization")
			f.build.Problems = append(f.build.Problems, problem)
		}
	}
	return usable, nil
}

// addResourceFile records the documents of a file in "resources", and adds them to listed. One invalid or duplicate
// document would fail the whole build, so kustomize gets a copy of such a file that has only the good documents.
func (f *buildFS) addResourceFile(file git.File, listed map[manifest.Identity]*sourceDocument) error {
	summary, err := f.summarizeFile(file)
	if err != nil {
		return err
	}
	// Argo CD reads a directory without kustomize, and accepts a hook that has only a generateName.
	hasBadDocuments := len(summary.problems) > 0 || summary.hasOtherValues && f.build.Root.Generated
	var sources []*sourceDocument
	for _, o := range summary.objects {
		if first, ok := listed[o.Identity]; ok && first.FileLine != o.FileLine {
			first.duplicate = new(document.DuplicateProblem(o.Identity, first.FileLine, o.FileLine))
			f.build.Problems = append(f.build.Problems, *first.duplicate)
			hasBadDocuments = true
			continue
		}
		listed[o.Identity] = &o
		sources = append(sources, &o)
	}
	if _, addedBefore := f.sources[file.Path]; addedBefore {
		return nil
	}
	f.sources[file.Path] = sources
	f.build.Problems = append(f.build.Problems, summary.problems...)
	if !hasBadDocuments || IsKustomizationFile(file.Path) {
		return nil
	}
	parsed, err := f.cache.Read(f.repo, file)
	if err != nil {
		return err
	}
	var good []byte
	for _, o := range parsed.Objects {
		if listed[o.Identity].FileLine == o.FileLine && len(good) < yamledit.MaxFileSize {
			text, _ := manifest.Marshal(o.Fields)
			good = append(good, "---\n"...)
			good = append(good, text...)
		}
	}
	f.overrides[file.Path] = good
	return nil
}
