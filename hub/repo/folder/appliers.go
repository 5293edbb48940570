package folder

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Appliers is what a cluster shows about the Flux Kustomizations and Argo CD Applications that may apply a folder.
// The zero value is for a cluster that has none.
type Appliers struct {
	// All are the appliers that could be read, whatever they apply.
	All     []spoke.Applier
	Partial PartialLists
	// Unknown is true if the cluster has not answered.
	Unknown bool
	// Tracked names the appliers that the cluster's objects refer to. An applier that All lacks is looked for in the repository.
	Tracked sets.Set[string]
	// ConfigMaps holds what the target may see of the ConfigMaps that the appliers take variables from.
	ConfigMaps ConfigMapData
	// FromGit has those of All for which spoke.HasOptionsFromGit is true. Their documents say what they are about to become.
	FromGit sets.Set[manifest.Identity]
	// ChangedAt holds when each applier, by its name, was last seen to change.
	ChangedAt map[string]time.Time
	// Repositories are the URLs of the folder's repository, and Branch is its branch, or "" for any branch.
	Repositories []string
	Branch       string

	// ApplyFolder is true if the path of one of All overlaps the folder.
	ApplyFolder bool
	// Names has those of All whose source is known, named as by spoke.ApplierOf.
	Names sets.Set[string]

	// local is set by the commands, which know neither the branch nor the tracked appliers.
	local localUse
}

// PartialLists has each of spoke.ApplierKinds that a cluster serves and that could not be listed everywhere, with the namespaces
// in which it could.
type PartialLists map[schema.GroupKind]spoke.Scope

// AddUndiscovered adds the kinds whose groups have not answered a catalog's discovery, except for the kinds that are known.
func (p PartialLists) AddUndiscovered(catalog *spoke.Catalog, known func(schema.GroupKind) bool) {
	for _, kind := range spoke.ApplierKinds {
		if catalog != nil && slices.Contains(catalog.FailedGroups, kind.Group) && !known(kind) {
			p[kind] = spoke.Scope{}
		}
	}
}

// localUse says which of the repository's own appliers a command wants.
type localUse int

const (
	// notLocal is for the hub.
	notLocal localUse = iota
	// unlistedOnly takes those that the cluster may have without showing them.
	unlistedOnly
	// ofOneCluster takes all of them if they agree on how the folder is applied.
	ofOneCluster
	// ofAllClusters takes all of them.
	ofAllClusters
)

// NewAppliers returns the Appliers of a cluster for the folder dir on a branch of a repository.
func NewAppliers(all []spoke.Applier, repository git.URL, branch, dir string) Appliers {
	found := Appliers{All: all, Repositories: []string{repository.String()}, Branch: branch, Names: sets.New[string]()}
	for i := range all {
		if a := &all[i]; a.Source != spoke.SourceUnknown {
			found.Names.Insert(a.Name)
			found.ApplyFolder = found.ApplyFolder || found.ReadsRepository(a) && overlaps(a.Folder.Path, dir)
		}
	}
	return found
}

// ReadsRepository reports whether an applier is known to read the folder's repository and branch.
func (ap Appliers) ReadsRepository(a *spoke.Applier) bool {
	if a.Source != spoke.SourceGit || a.Folder.Branch != "" && ap.Branch != "" && a.Folder.Branch != ap.Branch {
		return false
	}
	applied := repositoryPath(a.Folder.URL)
	return applied != "" && slices.ContainsFunc(ap.Repositories, func(url string) bool { return repositoryPath(url) == applied })
}

// repositoryPath leaves the host out, because a cluster often reaches a Git server under another name than the hub does.
func repositoryPath(rawURL string) string {
	url, err := git.ParseURL(rawURL)
	if err != nil {
		return ""
	}
	_, repository, _ := strings.Cut(url.Repository(), "/")
	return repository
}

// mayHide reports whether the cluster may have an applier of a name that All lacks.
func (ap Appliers) mayHide(name string) bool {
	kind, namespace := spoke.LocateApplier(name)
	listed, isPartial := ap.Partial[kind]
	// An Application's name has no namespace, so only a list of all namespaces rules it out.
	return isPartial && !listed.Has(namespace)
}

func isWithin(name, dir string) bool { return name == dir || isUnder(name, dir) }

func overlaps(a, b string) bool { return isWithin(a, b) || isWithin(b, a) }

// applierRole is what an applier has to do with a folder. For an Application with several sources, the highest value counts.
type applierRole int

const (
	// roleAbsent means that neither the cluster nor the repository has the applier.
	roleAbsent applierRole = iota
	// roleElsewhere means that the applier applies something else than the folder.
	roleElsewhere
	// roleUnrenderable means that the applier may apply the folder, in a way that Tideway cannot render.
	roleUnrenderable
	// roleRendered means that the index has the applier's build.
	roleRendered
	// roleUnreadable means that the applier may exist, but that it or its source cannot be read.
	roleUnreadable
)

// applierFacts is what an index knows about the applier of one name.
type applierFacts struct {
	role applierRole
	// why is a clause that explains roleUnrenderable.
	why string
	// hasOtherSources is true if the applier also applies something that the index does not render.
	hasOtherSources bool
	// appliesFolder is true if the applier is known to apply the folder.
	appliesFolder bool
}

// applierIndex is the part of an Index that knows which appliers apply the folder.
type applierIndex struct {
	appliers Appliers
	// appliersChanged is true from SetAppliers until the next Update has chosen among the new appliers.
	appliersChanged bool
	// hasRecords is what the folder's marker says.
	hasRecords bool
	selection  applierSelection
	// formerAppliers names every applier that the index has ever rendered.
	formerAppliers sets.Set[string]
	// editedAppliers holds each applier as the cluster had it when a plan edited the applier's document.
	editedAppliers map[manifest.Identity]*spoke.Applier
	declared       declaredAppliers
}

// SetAppliers says what the cluster shows about its appliers. The next Update renders the folder as they do.
func (ix *Index) SetAppliers(appliers Appliers) {
	ix.appliersChanged = ix.appliersChanged || !reflect.DeepEqual(appliers, ix.appliers)
	ix.appliers = appliers
}

// Appliers returns what SetAppliers was last given.
func (ix *Index) Appliers() Appliers { return ix.appliers }

// factsOf returns what the index knows about the applier of a name.
func (ix *Index) factsOf(name string) applierFacts {
	facts, known := ix.selection.facts[name]
	if !known && ix.appliers.mayHide(name) {
		facts.role = roleUnreadable
	}
	return facts
}

// applierOf returns the applier that applies a document, or nil if none is known.
func (ix *Index) applierOf(doc *indexedDocument) *spoke.Applier {
	if doc.isApplied() {
		return doc.build.Applier
	}
	return ix.applierAt(doc.File)
}

// applierAt returns the applier that takes the file at a path as it is, or nil. Only a folder that Tideway has written has one.
func (ix *Index) applierAt(name string) (nearest *spoke.Applier) {
	for _, a := range ix.selection.ofPlainFiles {
		if isUnder(name, a.Folder.Path) && (nearest == nil || isUnder(a.Folder.Path, nearest.Folder.Path)) {
			nearest = a
		}
	}
	return nearest
}

// applierDocument returns the document of an applier's own object, or nil if the folder does not have exactly one.
func (ix *Index) applierDocument(a *spoke.Applier) *indexedDocument {
	id := a.ID
	if !ix.Describes(id) {
		id.Namespace = ""
	}
	if !ix.Describes(id) {
		return nil
	}
	doc, duplicate := ix.uniqueDocument(id)
	if duplicate != nil {
		return nil
	}
	return doc
}

// documentFor is uniqueDocument for the identity that match has returned for a live object. If several appliers render
// that identity, the applier that tracks the object decides.
func (ix *Index) documentFor(id manifest.Identity, live *LiveObject) (_ *indexedDocument, duplicate *document.FileProblem) {
	if docs := ix.byIdentity[id]; len(docs) > 1 {
		name := spoke.ApplierOf(live.Object)
		tracked := slices.DeleteFunc(slices.Clone(docs), func(doc *indexedDocument) bool { return !doc.isAppliedBy(name) })
		if len(tracked) == 1 {
			return tracked[0], tracked[0].rendered.Duplicate
		}
	}
	return ix.uniqueDocument(id)
}
