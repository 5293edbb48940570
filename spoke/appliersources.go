package spoke

import (
	"cmp"
	"path"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// FluxSources finds the folders in Git that Flux's sources stand for.
type FluxSources struct {
	// repositories holds the spec of each GitRepository.
	repositories map[manifest.Identity]manifest.Fields
	// artifacts holds the ExternalArtifacts that are copies of one directory of a GitRepository. A key has no kind.
	artifacts map[manifest.Identity]copiedDirectory
}

type copiedDirectory struct {
	repository manifest.Identity
	dir        string
}

// NewFluxSources returns the sources among some objects.
func NewFluxSources(objects []manifest.Fields) FluxSources {
	s := FluxSources{repositories: map[manifest.Identity]manifest.Fields{}, artifacts: map[manifest.Identity]copiedDirectory{}}
	for _, object := range objects {
		switch id, _ := manifest.IdentityOf(object); id.GroupKind {
		case gitRepositoryKind:
			s.repositories[id] = manifest.Get[manifest.Fields](object, "spec")
		case artifactGeneratorKind:
			s.addArtifacts(id.Namespace, manifest.Get[manifest.Fields](object, "spec"))
		}
	}
	return s
}

func repositoryRef(ref manifest.Fields, namespace string) manifest.Identity {
	return manifest.Identity{
		GroupKind: gitRepositoryKind, Namespace: cmp.Or(manifest.Get[string](ref, "namespace"), namespace), Name: manifest.Get[string](ref, "name"),
	}
}

// addArtifacts adds those artifacts of an ArtifactGenerator in which all files keep their places relative to each other.
func (s FluxSources) addArtifacts(namespace string, spec manifest.Fields) {
	byAlias := map[string]manifest.Identity{}
	for _, source := range manifest.MapsAt(spec, "sources") {
		if source["kind"] == gitRepositoryKind.Kind {
			byAlias["@"+manifest.Get[string](source, "alias")] = repositoryRef(source, namespace)
		}
	}
	for _, artifact := range manifest.MapsAt(spec, "artifacts") {
		origins := map[copiedDirectory]bool{}
		var origin copiedDirectory
		for _, operation := range manifest.MapsAt(artifact, "copy") {
			origin = originOfCopy(operation, byAlias)
			origins[origin] = true
		}
		if len(origins) == 1 && origin != (copiedDirectory{}) {
			s.artifacts[manifest.Identity{Namespace: namespace, Name: manifest.Get[string](artifact, "name")}] = origin
		}
	}
}

// originOfCopy returns the directory that a copy operation makes the artifact's root. It returns zero if there is no such directory.
func originOfCopy(operation manifest.Fields, byAlias map[string]manifest.Identity) copiedDirectory {
	alias, from, _ := strings.Cut(manifest.Get[string](operation, "from"), "/")
	from, isTree := strings.CutSuffix("/"+from, "/**")
	to := strings.TrimSuffix(strings.TrimPrefix(manifest.Get[string](operation, "to"), "@artifact"), "/")
	dir, keepsPlace := strings.CutSuffix(from, to)
	repository, isGit := byAlias[alias]
	if !isGit || !isTree || !keepsPlace || strings.ContainsAny(from, "*?[{") {
		return copiedDirectory{}
	}
	return copiedDirectory{repository: repository, dir: cleanPath(dir)}
}

// Resolve returns a Flux Applier with the Source and the Folder that its sourceRef stands for.
func (s FluxSources) Resolve(a Applier) Applier {
	ref := manifest.Get[manifest.Fields](a.Spec, "sourceRef")
	repository := repositoryRef(ref, a.ID.Namespace)
	a.Folder = AppliedFolder{Path: cleanPath(manifest.Get[string](a.Spec, "path"))}
	artifact, isCopy := s.artifacts[manifest.Identity{Namespace: repository.Namespace, Name: repository.Name}]
	switch {
	case ref["kind"] == "ExternalArtifact" && isCopy:
		repository = artifact.repository
		a.Folder.Path = path.Join(artifact.dir, a.Folder.Path)
	case ref["kind"] != gitRepositoryKind.Kind:
		a.Source = SourceOther
		return a
	}
	spec, found := s.repositories[repository]
	if !found {
		a.Source = SourceUnknown
		return a
	}
	a.Source = SourceGit
	a.Folder.URL = manifest.Get[string](spec, "url")
	a.Folder.Branch = manifest.Get[string](spec, "ref", "branch")
	if branch, isBranch := strings.CutPrefix(manifest.Get[string](spec, "ref", "name"), "refs/heads/"); isBranch {
		a.Folder.Branch = branch
	}
	a.Folder.Ignore = manifest.Get[string](spec, "ignore")
	a.Folder.HasIncludes = spec["include"] != nil || spec["recurseSubmodules"] == true
	return a
}
