package kustomize

import (
	"encoding/json"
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

// sourceDocument is a document in a file that a kustomization lists as a resource.
type sourceDocument struct {
	manifest.Identity
	document.FileLine
	marked, alone bool
	twin          *document.Problem
}

// layer returns a kustomization as kustomize may see it: without what it would fetch, run or stumble over.
func (f *buildFS) layer(k *Kustomization) ([]byte, error) {
	if len(f.build.Layers) == 0 {
		f.build.Root, f.keepsOrigins = k, slices.Contains(k.BuildMetadata, types.OriginAnnotations)
	}
	f.build.Layers = append(f.build.Layers, k)
	switch {
	case k.Problem != nil:
		return nil, *k.Problem
	case f.depths[k.Dir()] >= maxDepth:
		return nil, k.problem("", fmt.Sprintf("kustomizations are nested more than %d deep", maxDepth))
	}
	safe := k.Kustomization
	err := f.checkSettings(k)
	if err == nil {
		safe.Resources, err = f.resources(k)
	}
	if err == nil {
		safe.Generators, err = f.builtIn(k, k.Generators, func(p document.Problem) error { f.leaveOut(p); return nil })
	}
	if err == nil {
		safe.Transformers, err = f.builtIn(k, k.Transformers, func(p document.Problem) error { return p })
	}
	if err != nil {
		return nil, err
	}
	if len(k.HelmCharts) > 0 {
		f.leaveOut(k.problem("helmChart", "Helm charts are not rendered"))
	}
	safe.HelmCharts, safe.Validators = nil, nil
	if !f.keepsOrigins {
		safe.BuildMetadata = append(slices.Clip(safe.BuildMetadata), types.OriginAnnotations)
	}
	// The old form means the same, and has kustomize print a warning at every build.
	if safe.CommonLabels != nil {
		safe.Labels, safe.CommonLabels = append(slices.Clip(safe.Labels), types.Label{Pairs: safe.CommonLabels, IncludeSelectors: true}), nil
	}
	f.served[k.File], err = json.Marshal(safe)
	return f.served[k.File], err
}

// leaveOut records that the build lacks something that could be any object.
func (f *buildFS) leaveOut(p document.Problem) {
	f.build.Problems = append(f.build.Problems, p)
	if f.build.Incomplete == nil {
		f.build.Incomplete = &p
	}
}

// shown keeps out of a message the credentials in a URL, and a secret value that was listed as a file by mistake.
func (k *Kustomization) shown(reference string) string {
	if slices.ContainsFunc(k.SecretGenerator, func(g types.SecretArgs) bool { return slices.Contains(dataOf(g.GeneratorArgs), reference) }) {
		return "a file of secretGenerator"
	}
	reference, _, _ = strings.Cut(reference, "?")
	return reference[strings.LastIndex(reference, "@")+1:]
}

func (f *buildFS) checkSettings(k *Kustomization) error {
	for _, reference := range slices.Concat(k.Components, k.settings()) {
		if _, ok := k.resolve(reference); !ok {
			return k.problem(reference, k.shown(reference)+" is outside the repository, and is not read")
		}
	}
	for _, reference := range k.settings() {
		if name, _ := k.resolve(reference); f.find(name).ID.IsZero() && !f.isDir(name) {
			return k.problem(reference, k.shown(reference)+" does not exist, or is a symlink")
		}
	}
	for _, component := range k.Components {
		dir, _ := k.resolve(component)
		f.enter(k, dir)
	}
	for _, g := range k.generators() {
		for _, reference := range dataOf(g) {
			file, _ := k.resolve(reference)
			f.data.Insert(file)
		}
	}
	inline := slices.DeleteFunc(k.plugins(), func(entry string) bool { return !isInline(entry) })
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) {
		inline = append(inline, patch.Patch)
	}
	for _, patch := range k.PatchesStrategicMerge {
		inline = append(inline, string(patch))
	}
	// Kustomize tries an entry as a path if it does not parse.
	for _, text := range inline {
		if problems := document.Parse(k.File, []byte(text)).Problems; isRemote(text) || len(problems) > 0 && problems[0].OverLimit {
			return k.problem("patch", "an inline patch or plugin is a URL, or is past a limit")
		}
	}
	return nil
}

// enter reports whether a directory has a kustomization.
func (f *buildFS) enter(from *Kustomization, dir string) (found bool) {
	f.depths[dir] = max(f.depths[dir], f.depths[from.Dir()]+1)
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		found = !f.find(path.Join(dir, name)).ID.IsZero() || found
	}
	return found
}

// resources returns the entries that can be built, and reports the others.
func (f *buildFS) resources(k *Kustomization) (usable []string, _ error) {
	seen := f.seen
	if seen == nil {
		seen = map[manifest.Identity]*sourceDocument{}
	}
	for _, reference := range k.Resources {
		name, inside := k.resolve(reference)
		if !inside {
			f.leaveOut(k.problem(reference, k.shown(reference)+" is outside the repository, and is not read"))
			continue
		}
		_, err := f.repo.Sub(name)
		switch file := f.find(name); {
		case !file.ID.IsZero():
			if err := f.resource(file, seen); err != nil {
				return nil, err
			}
		case f.enter(k, name):
		case errors.As(err, new(*git.ObstructedError)):
			f.leaveOut(k.problem(reference, reference+" is a symlink or a submodule, or is in one, and is not followed"))
			continue
		default:
			f.build.Problems = append(f.build.Problems, k.problem(reference, reference+" is neither a file nor a directory with a kustomization"))
			continue
		}
		usable = append(usable, reference)
	}
	return usable, nil
}

// resource has kustomize see a file without the documents that would fail the whole build.
func (f *buildFS) resource(file git.File, seen map[manifest.Identity]*sourceDocument) error {
	content, err := f.reader.Read(f.repo, file)
	if err != nil {
		return err
	}
	_, again := f.sources[file.Path]
	faulty, sources := len(content.Problems) > 0, []*sourceDocument{}
	var sound []byte
	for _, o := range content.Objects {
		if first, ok := seen[o.Identity]; ok && first.FileLine != o.FileLine {
			first.twin, faulty = new(document.DuplicateProblem(o.Identity, first.FileLine, o.FileLine)), true
			f.build.Problems = append(f.build.Problems, *first.twin)
			continue
		}
		seen[o.Identity] = &sourceDocument{Identity: o.Identity, FileLine: o.FileLine, marked: o.Marked(), alone: content.ValueCount == 1}
		sources = append(sources, seen[o.Identity])
	}
	if again {
		return nil
	}
	f.sources[file.Path], f.build.Problems = sources, append(f.build.Problems, content.Problems...)
	if !faulty || IsKustomizationFile(file.Path) {
		return nil
	}
	for _, o := range content.Objects {
		if seen[o.Identity].FileLine == o.FileLine && len(sound) < yamledit.MaxFileSize {
			text, _ := manifest.Marshal(o.Fields)
			sound = append(append(sound, "---\n"...), text...)
		}
	}
	f.served[file.Path] = sound
	return nil
}

// builtIn returns the generators or transformers that are kustomize's own, and passes each other one to foreign.
func (f *buildFS) builtIn(k *Kustomization, entries []string, foreign func(document.Problem) error) (usable []string, _ error) {
	for _, entry := range entries {
		content := document.Parse(k.File, []byte(entry))
		if name, _ := k.resolve(entry); !isInline(entry) && !f.find(name).ID.IsZero() {
			var err error
			content, err = f.reader.Read(f.repo, f.find(name))
			if err != nil {
				return nil, err
			}
		}
		if len(content.Objects) > 0 && len(content.Objects) == content.ValueCount && !slices.ContainsFunc(content.Objects, isForeign) {
			usable = append(usable, entry)
		} else if err := foreign(k.problem(entry, "only kustomize's built-in plugins are run, from a file or inline, and none that takes a URL")); err != nil {
			return nil, err
		}
	}
	return usable, nil
}

func isForeign(config document.ParsedObject) bool {
	return config.Fields["apiVersion"] != konfig.BuiltinPluginApiVersion || strings.HasPrefix(config.Kind, "Helm") || isUnsafe(config.Fields)
}

// isUnsafe reports whether a plugin's configuration has a URL, or text past a limit, anywhere but in plain data.
func isUnsafe(value manifest.Value) bool {
	switch value := value.(type) {
	case string:
		_, after, _ := strings.Cut(value, "=")
		problems := document.Parse("", []byte(value)).Problems
		return isRemote(value) || isRemote(after) || len(problems) > 0 && problems[0].OverLimit
	case manifest.List:
		return slices.ContainsFunc(value, isUnsafe)
	case manifest.Fields:
		for key, field := range value {
			if key != "annotations" && key != "labels" && key != "literals" && isUnsafe(field) {
				return true
			}
		}
	}
	return false
}
