package spoke

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke/manifest"
)

// These are the kinds that say how a folder in Git is applied to a cluster.
var (
	KustomizationKind = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	ApplicationKind   = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}

	gitRepositoryKind     = schema.GroupKind{Group: "source.toolkit.fluxcd.io", Kind: "GitRepository"}
	artifactGeneratorKind = schema.GroupKind{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator"}

	// ApplierKinds are the kinds of the objects that AppliersIn reads.
	ApplierKinds = []schema.GroupKind{KustomizationKind, ApplicationKind, gitRepositoryKind, artifactGeneratorKind}
)

// Applier is a Flux Kustomization, or one source of an Argo CD Application. Its values may be hidden from a target by policy,
// so a message may name the Applier, but must not quote its options.
type Applier struct {
	// ID is the identity of the Kustomization or the Application.
	ID manifest.Identity
	// Name is as ApplierOf returns it.
	Name string
	// OtherCluster is true if the Applier applies to another cluster than the one that it is on.
	OtherCluster bool
	// Declared is the file of the Applier's document if the Applier has been read from a repository, and "" if from a cluster.
	Declared string

	Source SourceType
	// Folder has only its Path unless Source is SourceGit.
	Folder AppliedFolder

	// Spec is the Kustomization's spec or the Application's source, and Pointer is where the object has it. Nobody may change Spec.
	Spec    manifest.Fields
	Pointer string
	// SeparateBases are the directories that are left out of the kustomization that Flux generates, because each is rendered by
	// a copy of the Applier that has the directory as its path. IsBase is true in such a copy.
	SeparateBases []string
	IsBase        bool
	// DefaultNamespace is the namespace that Argo CD gives to the objects that have none.
	DefaultNamespace string
	// PostBuild is nil unless Flux substitutes variables.
	PostBuild *PostBuild
}

// SourceType says where an Applier gets its files.
type SourceType int

const (
	// SourceGit is a Git repository.
	SourceGit SourceType = iota
	// SourceOther is a Helm repository, an OCI artifact, a bucket or the like.
	SourceOther
	// SourceUnknown is a GitRepository that could not be read.
	SourceUnknown
)

// AppliedFolder is a folder in Git.
type AppliedFolder struct {
	// URL is as the Applier spells it. Branch is empty if the Applier follows no branch by name.
	URL, Branch string
	// Path is clean, and relative to the repository's root.
	Path string
	// Ignore is a GitRepository's spec.ignore.
	Ignore string
	// HasIncludes is true if Flux adds the files of other repositories.
	HasIncludes bool
}

// PostBuild is a Flux Kustomization's spec.postBuild.
type PostBuild struct {
	// Substitute takes precedence over SubstituteFrom, in which a later entry takes precedence over an earlier one.
	Substitute     map[string]string
	SubstituteFrom []VariableSource
}

// VariableSource is a ConfigMap or a Secret in the Applier's namespace.
type VariableSource struct {
	Kind, Name string
	Optional   bool
}

// IsFlux reports whether the Applier is a Flux Kustomization.
func (a *Applier) IsFlux() bool { return a.ID.GroupKind == KustomizationKind }

// ApplierOf returns the name of the Applier that has marked an object as its own, or "".
func ApplierOf(object *Object) string {
	if name := object.Labels[manifest.FluxNameLabel]; name != "" {
		return kustomizationName(object.Labels[manifest.FluxNamespaceLabel], name)
	}
	// Most objects have no record, or a record without such a mark.
	if !strings.Contains(object.Record, manifest.FluxNameLabel) && !strings.Contains(object.Record, "argocd.") &&
		!strings.Contains(object.Record, manifest.InstanceLabel) {
		return ""
	}
	// The record is Tideway's own output, so it parses.
	record, _ := manifest.ParseRecord(object.Record)
	if name := record.Labels[manifest.FluxNameLabel]; name != "" {
		return kustomizationName(record.Labels[manifest.FluxNamespaceLabel], name)
	}
	tracked, _, _ := strings.Cut(record.Annotations[manifest.ArgoTrackingAnnotation], ":")
	if name := cmp.Or(tracked, record.Labels[manifest.ArgoInstanceLabel], record.Labels[manifest.InstanceLabel]); name != "" {
		// An Application outside Argo CD's own namespace is written as namespace_name.
		return applicationName(name[strings.LastIndexByte(name, '_')+1:])
	}
	return ""
}

func kustomizationName(namespace, name string) string {
	return KustomizationKind.Kind + " " + namespace + "/" + name
}

func applicationName(name string) string { return ApplicationKind.Kind + " " + name }

// LocateApplier returns the kind and the namespace of the Applier with a name. The name of an Application has no namespace.
func LocateApplier(name string) (_ schema.GroupKind, namespace string) {
	rest, isFlux := strings.CutPrefix(name, KustomizationKind.Kind+" ")
	if !isFlux {
		return ApplicationKind, ""
	}
	namespace, _, _ = strings.Cut(rest, "/")
	return KustomizationKind, namespace
}

// ApplierTypes returns the types of the ApplierKinds that the cluster serves. It returns none if there can be no Applier.
func (c *Catalog) ApplierTypes() (types []Type) {
	for _, kind := range ApplierKinds {
		if t, served := c.Find(kind.WithVersion("")); served {
			types = append(types, t)
		}
	}
	if !slices.ContainsFunc(types, func(t Type) bool { return IsApplierKind(t.GroupKind()) }) {
		return nil
	}
	return types
}

// IsApplierKind reports whether a kind is Flux's Kustomization or Argo CD's Application.
func IsApplierKind(kind schema.GroupKind) bool {
	return kind == KustomizationKind || kind == ApplicationKind
}

// AppliersIn returns the Appliers among some objects, sorted by identity. Flux's sources are looked up among the same objects.
func AppliersIn(objects []manifest.Fields) (appliers []Applier) {
	sources := NewFluxSources(objects)
	for _, object := range objects {
		appliers = append(appliers, ParseAppliers(object, sources)...)
	}
	slices.SortStableFunc(appliers, func(a, b Applier) int { return a.ID.Compare(b.ID) })
	return appliers
}

// ParseAppliers returns the Applier of a Kustomization, or an Applier for each source of an Application.
// It returns none for any other object.
func ParseAppliers(object manifest.Fields, sources FluxSources) []Applier {
	id, _ := manifest.IdentityOf(object)
	spec := manifest.Get[manifest.Fields](object, "spec")
	switch id.GroupKind {
	case KustomizationKind:
		a := Applier{
			ID: id, Name: kustomizationName(id.Namespace, id.Name), OtherCluster: spec["kubeConfig"] != nil,
			Spec: spec, Pointer: "/spec", PostBuild: parsePostBuild(manifest.Get[manifest.Fields](spec, "postBuild")),
		}
		a.Folder.Path = cleanPath(manifest.Get[string](spec, "path"))
		return []Applier{sources.Resolve(a)}
	case ApplicationKind:
		return parseApplication(id, spec)
	default:
		return nil
	}
}

// cleanPath returns a path relative to the repository's root. As in Flux, ".." cannot lead out of the repository.
func cleanPath(name string) string { return path.Join(".", path.Clean("/"+name)) }

func parsePostBuild(fields manifest.Fields) *PostBuild {
	if fields == nil {
		return nil
	}
	p := &PostBuild{Substitute: stringMap(fields, "substitute")}
	for _, source := range manifest.MapsAt(fields, "substituteFrom") {
		p.SubstituteFrom = append(p.SubstituteFrom, VariableSource{
			Kind: manifest.Get[string](source, "kind"), Name: manifest.Get[string](source, "name"), Optional: manifest.Get[bool](source, "optional"),
		})
	}
	return p
}

// stringMap returns the entries of the map at a path whose values are strings, or nil if there is none.
func stringMap(object manifest.Fields, path ...string) (entries map[string]string) {
	for key, value := range manifest.Get[manifest.Fields](object, path...) {
		text, isString := value.(string)
		if !isString {
			continue
		}
		if entries == nil {
			entries = map[string]string{}
		}
		entries[key] = text
	}
	return entries
}

func parseApplication(id manifest.Identity, spec manifest.Fields) (appliers []Applier) {
	destination := manifest.Get[manifest.Fields](spec, "destination")
	add := func(source manifest.Fields, pointer string) {
		a := Applier{
			ID: id, Name: applicationName(id.Name), OtherCluster: !isLocalDestination(destination),
			Spec: source, Pointer: pointer, DefaultNamespace: manifest.Get[string](destination, "namespace"),
		}
		switch {
		case source["path"] == nil && source["ref"] != nil:
			// The source only supplies a chart's values.
			return
		case source == nil, source["chart"] != nil, strings.HasPrefix(manifest.Get[string](source, "repoURL"), "oci://"):
			a.Source = SourceOther
		default:
			a.Folder = AppliedFolder{
				URL: manifest.Get[string](source, "repoURL"), Branch: branchOfRevision(manifest.Get[string](source, "targetRevision")),
				Path: cleanPath(manifest.Get[string](source, "path")),
			}
		}
		appliers = append(appliers, a)
	}
	// Argo CD ignores spec.source if there is spec.sources.
	sources := manifest.MapsAt(spec, "sources")
	for i, source := range sources {
		add(source, "/spec/sources/"+strconv.Itoa(i))
	}
	if len(sources) == 0 {
		add(manifest.Get[manifest.Fields](spec, "source"), "/spec/source")
	}
	return appliers
}

func isLocalDestination(destination manifest.Fields) bool {
	server := strings.TrimSuffix(strings.TrimSuffix(manifest.Get[string](destination, "server"), "/"), ":443")
	return server == "https://kubernetes.default.svc" || server == "https://kubernetes.default.svc.cluster.local" ||
		server == "" && cmp.Or(manifest.Get[string](destination, "name"), "in-cluster") == "in-cluster"
}

// branchOfRevision returns the branch that an Application's targetRevision may name, or "" if the revision is certainly no branch.
func branchOfRevision(revision string) string {
	isCommit := len(revision) >= 40 && strings.Trim(revision, "0123456789abcdef") == ""
	if revision == "HEAD" || isCommit || strings.HasPrefix(revision, "refs/tags/") || strings.ContainsAny(revision, "*^~ ") {
		return ""
	}
	return strings.TrimPrefix(revision, "refs/heads/")
}

// HasOptionsFromGit reports whether Flux or Argo CD has set all the patches, images and common metadata of an applier's own object.
// fields is the object's manifest.
func HasOptionsFromGit(object *Object, fields manifest.Fields) bool {
	if ApplierOf(object) == "" {
		return false
	}
	without := manifest.Copy(fields)
	manifest.Remove(without, []string{"/spec/patches", "/spec/images", "/spec/commonMetadata", "/spec/source", "/spec/sources"})
	byHand := manifest.WriteFilter{Admits: func(owners []manifest.FieldWrite) bool {
		return !slices.ContainsFunc(owners, manifest.FieldWrite.ByApplier)
	}}
	return manifest.Equal(byHand.Apply(without, fields, object.LiveFacts), without)
}
