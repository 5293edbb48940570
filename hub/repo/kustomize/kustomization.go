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

// IsKustomizationFile reports whether a path ends in one of the names that kustomize looks for, such as kustomization.yaml.
func IsKustomizationFile(file string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(file))
}

// Kustomization is a parsed kustomization file, of kind Kustomization or Component.
type Kustomization struct {
	types.Kustomization
	// File is the path of the file, relative to the repository's root.
	File string
	// Problem is set if the file does not parse. The other fields may then be empty.
	Problem *document.FileProblem
	// Generated is true for the root that stands for an applier's path without a kustomization. There is no such File.
	Generated bool

	// listsResources is true if the file has entries under "resources" itself, and not only under the older "bases".
	listsResources bool
	// fileImages are the entries of "images" in the file of an applier's root, before the applier's entries have joined them.
	fileImages []types.Image
	// text is the file's content. It is kept to find the lines of problems.
	text []byte
	// nameLines holds the first line on which each value of a "name" key is, if the kustomization has generators.
	nameLines map[string]int
}

// Dir returns the directory of the kustomization file.
func (k *Kustomization) Dir() string { return path.Dir(k.File) }

// loadKustomization parses a kustomization file. It returns nil for a file that only has such a name
// and holds other objects, such as a Flux Kustomization. It fails only if the repository cannot be read.
func loadKustomization(repo git.Dir, cache *document.ParseCache, file git.File) (*Kustomization, error) {
	parsed, err := cache.Read(repo, file)
	if err != nil {
		return nil, err
	}
	k := &Kustomization{File: file.Path}
	if len(parsed.Problems) > 0 {
		k.Problem = &parsed.Problems[0]
		return k, nil
	}
	if len(parsed.Objects) > 0 && parsed.Objects[0].Group != "kustomize.config.k8s.io" {
		return nil, nil
	}
	value, index := parsed.FirstValue()
	if value == nil {
		return k, nil
	}
	k.text, err = repo.Read(file)
	if err != nil {
		return nil, err
	}
	doc := parsed.Documents[index]
	if err := k.Unmarshal(doc.Text); err != nil {
		k.Problem = new(document.NewProblem(document.FileLine{File: k.File, Line: doc.Line}, err.Error()))
	}
	k.listsResources = len(k.Resources) > 0
	k.FixKustomization()
	if len(k.ConfigMapGenerator)+len(k.SecretGenerator) > 0 {
		k.nameLines = findNameLines(k.text)
	}
	return k, nil
}

var nameKey = regexp.MustCompile(`name: ["']?([^\s,}"']+)`)

func findNameLines(text []byte) map[string]int {
	lines := map[string]int{}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		for _, match := range nameKey.FindAllSubmatch(line, -1) {
			lines[string(match[1])] = cmp.Or(lines[string(match[1])], number)
		}
	}
	return lines
}

// lineOfName returns the line of the generator with a name, or 1 if that line cannot be found.
func (k *Kustomization) lineOfName(name string) int { return cmp.Or(k.nameLines[name], 1) }

// lineOf returns the first line of the kustomization that contains text, or 1 if no line does.
func (k *Kustomization) lineOf(text string) int {
	offset := max(bytes.Index(k.text, []byte(text)), 0)
	return 1 + bytes.Count(k.text[:offset], []byte("\n"))
}

// problemAt returns a problem on the first line of the kustomization that contains text. With "", that is line 1.
func (k *Kustomization) problemAt(text, cause string) document.FileProblem {
	return document.NewProblem(document.FileLine{File: k.File, Line: k.lineOf(text)}, cause)
}

var remoteReference = regexp.MustCompile(`^(git::|https?:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)

// isRemote reports whether kustomize would fetch a reference with HTTP or Git.
func isRemote(reference string) bool {
	// Most references are plain paths, and a build can have many thousands of them.
	mayMatch := strings.ContainsAny(reference, ":@") || len(reference) >= len("github.com") && strings.EqualFold(reference[:len("github.com")], "github.com")
	return mayMatch && remoteReference.MatchString(strings.ToLower(reference))
}

// resolve converts a reference, which is a path as the kustomization writes it, into a path from the repository's root.
// It returns false if the reference is remote or absolute, or leads out of the repository.
func (k *Kustomization) resolve(reference string) (string, bool) {
	resolved := path.Join(k.Dir(), reference)
	return resolved, !isRemote(reference) && !path.IsAbs(reference) && resolved != ".." && !strings.HasPrefix(resolved, "../")
}

// isInline reports whether an entry is itself a patch or a plugin's configuration, and not the path of a file.
func isInline(entry string) bool {
	return strings.Contains(entry, "\n") || strings.HasPrefix(strings.TrimSpace(entry), "{")
}

// plugins returns the entries of "generators", "transformers" and "validators". Each is a path or an inline configuration.
func (k *Kustomization) plugins() []string {
	return slices.Concat(k.Generators, k.Transformers, k.Validators)
}

// generators returns the entries of "configMapGenerator" and "secretGenerator".
func (k *Kustomization) generators() (all []types.GeneratorArgs) {
	for _, g := range k.ConfigMapGenerator {
		all = append(all, g.GeneratorArgs)
	}
	for _, g := range k.SecretGenerator {
		all = append(all, g.GeneratorArgs)
	}
	return all
}

// dataReferences returns the references to the files that a generator reads: its "envs" and its "files".
func dataReferences(g types.GeneratorArgs) []string {
	references := slices.Clone(g.EnvSources)
	for _, source := range g.FileSources {
		references = append(references, source[strings.Index(source, "=")+1:])
	}
	return references
}

// auxiliaryReferences returns the references to everything but resources and components:
// patches, replacements, generators' data, plugins, CRDs, transformer configurations and the OpenAPI schema.
func (k *Kustomization) auxiliaryReferences() []string {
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
		references = append(references, dataReferences(g)...)
	}
	return slices.DeleteFunc(references, func(reference string) bool { return reference == "" })
}

// referencedPaths returns the files and directories of the repository that the kustomization refers to directly.
func (k *Kustomization) referencedPaths() (paths []string) {
	for _, reference := range slices.Concat(k.Resources, k.Components, k.auxiliaryReferences()) {
		if resolved, ok := k.resolve(reference); ok {
			paths = append(paths, resolved)
		}
	}
	return paths
}

// takesAffixes reports whether kustomize adds prefixes and suffixes to the names of a kind.
func takesAffixes(kind string) bool {
	return kind != "Namespace" && kind != "CustomResourceDefinition" && kind != "APIService"
}

// SourceIdentity returns the identity that a document must have for the layers to render it as id. That is id without
// the layers' name prefixes and suffixes, and without its namespace if a layer sets that. The outermost layer comes first.
func SourceIdentity(id manifest.Identity, layers ...*Kustomization) manifest.Identity {
	namespace := id.Namespace
	for _, k := range layers {
		if takesAffixes(id.Kind) {
			id.Name = cmp.Or(strings.TrimSuffix(strings.TrimPrefix(id.Name, k.NamePrefix), k.NameSuffix), id.Name)
		}
		if k.Namespace != "" && manifest.CanExpandTo(k.Namespace, namespace) {
			id.Namespace = ""
		}
	}
	return id
}
