package kustomize

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// IsKustomizationFile reports whether kustomize takes the file at a path for its directory's kustomization.
func IsKustomizationFile(file string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(file))
}

// Kustomization is a kustomization file, or that of a component.
type Kustomization struct {
	types.Kustomization
	// File is relative to the repository's root.
	File string
	// Problem is set if it cannot be read.
	Problem *document.Problem

	text []byte
}

// Dir is the directory that it builds.
func (k *Kustomization) Dir() string { return path.Dir(k.File) }

// load returns nil for a file that has the name of a kustomization and holds other objects.
func load(repo git.Dir, reader *document.ParseCache, file git.File) (*Kustomization, error) {
	content, err := reader.Read(repo, file)
	if err != nil {
		return nil, err
	}
	k := &Kustomization{File: file.Path}
	if len(content.Problems) > 0 {
		k.Problem = &content.Problems[0]
		return k, nil
	}
	if len(content.Objects) > 0 && content.Objects[0].Group != "kustomize.config.k8s.io" {
		return nil, nil
	}
	value, index := content.FirstValue()
	if value == nil {
		return k, nil
	}
	k.text, err = repo.Read(file)
	if err != nil {
		return nil, err
	}
	if err := k.Unmarshal(content.Documents[index].Text); err != nil {
		k.Problem = new(document.NewProblem(document.FileLine{File: k.File, Line: content.Documents[index].Line}, err.Error()))
	}
	k.FixKustomization()
	return k, nil
}

// problem places a cause on the first line that has some text.
func (k *Kustomization) problem(text, cause string) document.Problem {
	line := 1 + bytes.Count(k.text[:max(bytes.Index(k.text, []byte(text)), 0)], []byte("\n"))
	return document.NewProblem(document.FileLine{File: k.File, Line: line}, cause)
}

var remote = regexp.MustCompile(`^(git::|https?:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)

// isRemote reports whether kustomize would fetch a reference with HTTP or Git.
func isRemote(reference string) bool { return remote.MatchString(strings.ToLower(reference)) }

// resolve returns the path in the repository that a reference stands for, and false if it leads elsewhere.
func (k *Kustomization) resolve(reference string) (string, bool) {
	resolved := path.Join(k.Dir(), reference)
	return resolved, !isRemote(reference) && !path.IsAbs(reference) && resolved != ".." && !strings.HasPrefix(resolved, "../")
}

// isInline tells a patch or a plugin's configuration from the path of one.
func isInline(entry string) bool {
	return strings.Contains(entry, "\n") || strings.HasPrefix(strings.TrimSpace(entry), "{")
}

func (k *Kustomization) plugins() []string {
	return slices.Concat(k.Generators, k.Transformers, k.Validators)
}

func (k *Kustomization) generators() (all []types.GeneratorArgs) {
	for _, g := range k.ConfigMapGenerator {
		all = append(all, g.GeneratorArgs)
	}
	for _, g := range k.SecretGenerator {
		all = append(all, g.GeneratorArgs)
	}
	return all
}

// dataOf returns the references to the files that a generator reads.
func dataOf(g types.GeneratorArgs) []string {
	references := slices.Clone(g.EnvSources)
	for _, source := range g.FileSources {
		references = append(references, source[strings.Index(source, "=")+1:])
	}
	return references
}

// settings returns the references to all files but resources and components.
func (k *Kustomization) settings() []string {
	references := slices.Concat(k.Crds, k.Configurations, slices.DeleteFunc(k.plugins(), isInline), []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) {
		references = append(references, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge {
		if !isInline(string(patch)) {
			references = append(references, string(patch))
		}
	}
	for _, replacement := range k.Replacements {
		references = append(references, replacement.Path)
	}
	for _, g := range k.generators() {
		references = append(references, dataOf(g)...)
	}
	return slices.DeleteFunc(references, func(reference string) bool { return reference == "" })
}

// references returns the files and directories of the repository that it names.
func (k *Kustomization) references() (paths []string) {
	for _, reference := range slices.Concat(k.Resources, k.Components, k.settings()) {
		if resolved, ok := k.resolve(reference); ok {
			paths = append(paths, resolved)
		}
	}
	return paths
}

// SourceIdentity returns the identity that a new document needs, to come out of the layers as id. The outermost layer is first.
func SourceIdentity(id manifest.Identity, layers ...*Kustomization) manifest.Identity {
	namespace := id.Namespace
	for _, k := range layers {
		// Kustomize does not rename these.
		if id.Kind != "Namespace" && id.Kind != "CustomResourceDefinition" && id.Kind != "APIService" {
			id.Name = cmp.Or(strings.TrimSuffix(strings.TrimPrefix(id.Name, k.NamePrefix), k.NameSuffix), id.Name)
		}
		if k.Namespace != "" && manifest.CanBecome(k.Namespace, namespace) {
			id.Namespace = ""
		}
	}
	return id
}
