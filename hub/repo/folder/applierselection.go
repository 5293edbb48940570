package folder

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// applierSelection is the result of choosing the appliers of a folder.
type applierSelection struct {
	// rendered holds the appliers that get a build, by the build's key.
	rendered map[string]*spoke.Applier
	// selected holds the same appliers as they were found, before followDocument has changed any.
	selected map[string]*spoke.Applier
	// clusters holds the cluster of each applier that comes from the repository, by the same key.
	clusters map[string]string
	// ofPlainFiles are the appliers that apply Tideway's own files as they are, and so need no build.
	ofPlainFiles []*spoke.Applier
	facts        map[string]applierFacts
	// isApplied is true if some applier is known to apply the folder.
	isApplied bool
	// hasUnreadable is true if an applier that tracks an object cannot be read.
	hasUnreadable bool
	// usesDeclared is true if the appliers' documents in the repository have been consulted.
	usesDeclared bool
	// dependsOnFiles is true if the choice may change with any file of the folder.
	dependsOnFiles bool
	// disagreements are the problems of a command that cannot choose among the appliers in the repository.
	disagreements []document.FileProblem
}

// needsApplierSelection reports whether selectAppliers may come to a new result. folderChanged says whether a file in the folder has changed.
func (ix *Index) needsApplierSelection(repo git.Dir, folderChanged bool) (bool, error) {
	if ix.appliersChanged || ix.selection.dependsOnFiles && folderChanged {
		return true, nil
	}
	if !ix.selection.usesDeclared {
		return false, nil
	}
	return ix.declared.update(repo, &ix.cache, ix.appliers)
}

// mayHaveAppliers reports whether selectAppliers can find anything, which spares a folder that nobody applies all further work.
func (ix *Index) mayHaveAppliers() bool {
	if ix.hasRecords {
		return ix.appliers.ApplyFolder
	}
	return len(ix.appliers.All)+len(ix.appliers.Tracked) > 0 || ix.appliers.local != notLocal
}

// selectAppliers decides which appliers apply the folder, and how. The graph has to be up to date.
func (ix *Index) selectAppliers(repo git.Dir) error {
	s := applierSelector{Index: ix, repo: repo}
	s.rendered = map[string]*spoke.Applier{}
	s.facts = map[string]applierFacts{}
	s.clusters = map[string]string{}
	if ix.mayHaveAppliers() {
		if err := s.run(); err != nil {
			return err
		}
	}
	s.selected = maps.Clone(s.rendered)
	for key, a := range s.selected {
		// A build is up to date only with the very applier that it was rendered for.
		if before := ix.selection.selected[key]; reflect.DeepEqual(a, before) {
			s.selected[key] = before
			s.rendered[key] = ix.selection.rendered[key]
		}
		ix.formerAppliers.Insert(a.Name)
	}
	ix.selection = s.applierSelection
	ix.appliersChanged = false
	return nil
}

// applierSelector holds the state of one call of selectAppliers.
type applierSelector struct {
	*Index
	applierSelection
	repo git.Dir
	// usingFolder are the directories of the kustomizations that read something in the folder.
	usingFolder sets.Set[string]
	// isOwn is true if Tideway has written all of the folder.
	isOwn bool
}

func (s *applierSelector) run() (err error) {
	s.usingFolder = s.graph.DirsUsing(s.path)
	s.isOwn, err = s.isOwnFolder()
	if err != nil {
		return err
	}
	s.dependsOnFiles = s.isOwn && !s.hasRecords
	readsRepository := s.appliers.ReadsRepository
	if s.appliers.local != notLocal {
		readsRepository = s.appliers.guessRepository(s.repo, s.appliers.All)
	}
	for i := range s.appliers.All {
		a := &s.appliers.All[i]
		if a.OtherCluster {
			continue
		}
		if err := s.addFromCluster(a, readsRepository(a)); err != nil {
			return err
		}
	}
	if s.isOwn {
		return nil
	}
	if s.appliers.local != notLocal {
		return s.addAllDeclared()
	}
	for _, name := range sets.List(s.appliers.Tracked) {
		if _, known := s.facts[name]; !known {
			if err := s.addDeclared(name); err != nil {
				return err
			}
		}
		s.hasUnreadable = s.hasUnreadable || s.facts[name].role == roleUnreadable
	}
	return nil
}

// isOwnFolder reports whether the folder has recovery records, or has nothing that a person has written.
func (s *applierSelector) isOwnFolder() (bool, error) {
	if s.hasRecords || len(s.kustomizations) > 0 {
		return s.hasRecords, nil
	}
	dir, err := s.repo.Sub(s.path)
	if err != nil {
		return false, err
	}
	marker, _ := dir.File(MarkerFile)
	for file := range dir.Files() {
		if !hasManifestExtension(file.Path) || file.Path == sopsConfigPath || s.filter.whyExcluded(file.Path) != "" {
			continue
		}
		// An encrypted file has no mark, so only the marker shows whose it is.
		if strings.HasSuffix(file.Path, ".sops.yaml") && !marker.ID.IsZero() {
			continue
		}
		start, err := dir.ReadAtMost(file, int64(2*len(manifest.Mark)))
		if err != nil || !document.HasMark(start) {
			return false, err
		}
	}
	return true, nil
}

// addFromCluster adds an applier that the cluster has shown. If its source has not been shown, the applier's document may tell.
func (s *applierSelector) addFromCluster(a *spoke.Applier, readsRepository bool) error {
	if readsRepository {
		s.add(a, applierKey(a))
		return nil
	}
	if a.Source == spoke.SourceGit || !a.IsFlux() || s.isOwn {
		s.note(a.Name, applierFacts{role: roleElsewhere, hasOtherSources: true})
		return nil
	}
	sourceKind := manifest.Get[string](a.Spec, "sourceRef", "kind")
	if a.Source == spoke.SourceUnknown || sourceKind == "ExternalArtifact" {
		declared, err := s.declaredAppliers()
		if err != nil {
			return err
		}
		if folder, found := agreedFolder(declared, a); found {
			resolved := *a
			resolved.Folder = folder
			s.add(&resolved, applierKey(a))
			return nil
		}
	}
	switch {
	case a.Source == spoke.SourceUnknown:
		s.note(a.Name, applierFacts{role: roleUnreadable})
	case kustomize.Transforms(a):
		s.note(a.Name, applierFacts{role: roleUnrenderable, why: "its source is not a folder in Git"})
	default:
		s.note(a.Name, applierFacts{role: roleElsewhere})
	}
	return nil
}

// agreedFolder returns the folder of an applier according to its documents, if there are some and they agree.
func agreedFolder(declared []declaredApplier, a *spoke.Applier) (folder spoke.AppliedFolder, found bool) {
	for _, d := range declared {
		if d.Name != a.Name || !manifest.Equal(d.Spec["path"], a.Spec["path"]) || !manifest.Equal(d.Spec["sourceRef"], a.Spec["sourceRef"]) {
			continue
		}
		if found && d.Folder != folder {
			return folder, false
		}
		folder, found = d.Folder, true
	}
	return folder, found
}

func (s *applierSelector) declaredAppliers() ([]declaredApplier, error) {
	s.usesDeclared = true
	_, err := s.declared.update(s.repo, &s.cache, s.appliers)
	return s.declared.appliers, err
}

// addDeclared adds an applier that tracks objects and that the cluster has not shown, if the repository leaves no doubt about it.
func (s *applierSelector) addDeclared(name string) error {
	declared, err := s.declaredAppliers()
	if err != nil {
		return err
	}
	named := slices.DeleteFunc(slices.Clone(declared), func(d declaredApplier) bool { return d.Name != name })
	if !s.appliers.mayHide(name) {
		// The cluster does not have the applier, so only an applier that works from another cluster can be the one.
		named = slices.DeleteFunc(named, func(d declaredApplier) bool { return !d.OtherCluster })
	}
	reaching := slices.DeleteFunc(slices.Clone(named), func(d declaredApplier) bool { return !s.reachesFolder(d.Applier) })
	switch {
	case len(named) == 0 && !s.appliers.mayHide(name):
	case len(named) == 0, firstDisagreement(reaching, false) != nil:
		s.note(name, applierFacts{role: roleUnreadable})
	case len(reaching) == 0:
		s.note(name, applierFacts{role: roleElsewhere})
	default:
		s.addDistinct(reaching)
	}
	return nil
}

// addAllDeclared adds the repository's own appliers for a command.
func (s *applierSelector) addAllDeclared() error {
	use := s.appliers.local
	if use == unlistedOnly && len(s.appliers.Partial) == 0 {
		return nil
	}
	declared, err := s.declaredAppliers()
	if err != nil {
		return err
	}
	reaching := slices.DeleteFunc(slices.Clone(declared), func(d declaredApplier) bool {
		_, isShown := s.facts[d.Name]
		return !s.reachesFolder(d.Applier) || use == unlistedOnly && (isShown || d.OtherCluster || !s.appliers.mayHide(d.Name))
	})
	if p := firstDisagreement(reaching, true); p != nil && use != ofAllClusters {
		s.disagreements = append(s.disagreements, *p)
		return nil
	}
	s.addDistinct(reaching)
	return nil
}

// firstDisagreement returns a problem if the documents of two clusters define an applier of one name differently.
// With byPath, that also goes for appliers of one path.
func firstDisagreement(declared []declaredApplier, byPath bool) *document.FileProblem {
	for i, a := range declared {
		for _, b := range declared[:i] {
			isSame := a.Name == b.Name && a.Pointer == b.Pointer || byPath && a.Folder.Path == b.Folder.Path && a.cluster != b.cluster
			if isSame && !kustomize.RenderAlike(a.Applier, b.Applier) {
				return new(document.NewProblem(document.FileLine{File: a.Declared, Line: a.line},
					a.Name+" applies the folder in another way than "+b.Declared+" does, and only a cluster can tell which of them counts"))
			}
		}
	}
	return nil
}

// addDistinct adds appliers from the repository, except for those that only repeat another.
func (s *applierSelector) addDistinct(declared []declaredApplier) {
	for i, d := range declared {
		repeats := func(other declaredApplier) bool {
			return other.Name == d.Name && kustomize.RenderAlike(other.Applier, d.Applier)
		}
		if !slices.ContainsFunc(declared[:i], repeats) {
			s.clusters[d.key()] = d.cluster
			s.add(d.Applier, d.key())
		}
	}
}

// add adds an applier that reads the folder's repository. key is for its build.
func (s *applierSelector) add(a *spoke.Applier, key string) {
	if !s.reachesFolder(a) {
		s.note(a.Name, applierFacts{role: roleElsewhere, hasOtherSources: true})
		return
	}
	s.isApplied = true
	if why := kustomize.WhyUnrenderable(s.repo, a); why != "" {
		s.note(a.Name, applierFacts{role: roleUnrenderable, why: why, hasOtherSources: true, appliesFolder: true})
		return
	}
	s.note(a.Name, applierFacts{role: roleRendered, appliesFolder: true})
	// Rendering would drop the recovery records, which are comments.
	if s.isOwn && !kustomize.Transforms(a) && (len(s.kustomizations) == 0 || s.graph.InDir(a.Folder.Path) == nil) {
		s.ofPlainFiles = append(s.ofPlainFiles, a)
		return
	}
	s.rendered[key] = a
	if !a.IsFlux() || kustomize.Transforms(a) || s.graph.InDir(a.Folder.Path) != nil {
		return
	}
	// A generated kustomization cannot take a patch. This one changes nothing, so the kustomizations in it serve as roots.
	rest := *a
	for _, k := range s.kustomizations {
		if isUnder(k.Dir(), a.Folder.Path) && s.graph.InDir(k.Dir()) == k && isFoundByScan(&s.graph, a.Folder.Path, k.Dir()) {
			base := *a
			base.Folder.Path = k.Dir()
			base.IsBase = true
			s.rendered[key+" "+k.Dir()] = &base
			s.clusters[key+" "+k.Dir()] = s.clusters[key]
			rest.SeparateBases = append(rest.SeparateBases, k.Dir())
		}
	}
	s.rendered[key] = &rest
}

// isFoundByScan reports whether Flux, when it scans dir, gets to a path below dir. A kustomization on the way ends the scan.
func isFoundByScan(graph *kustomize.Graph, dir, name string) bool {
	for above := path.Dir(name); above != dir && above != "."; above = path.Dir(above) {
		if graph.InDir(above) != nil {
			return false
		}
	}
	return true
}

// applierKey returns the key for the build of a cluster's applier. It starts with a slash, and so is not the path of a root.
func applierKey(a *spoke.Applier) string { return "/" + a.ID.String() + a.Pointer }

func (s *applierSelector) note(name string, facts applierFacts) {
	before := s.facts[name]
	facts.hasOtherSources = facts.hasOtherSources || before.hasOtherSources
	facts.appliesFolder = facts.appliesFolder || before.appliesFolder
	facts.role = max(facts.role, before.role)
	facts.why = cmp.Or(facts.why, before.why)
	s.facts[name] = facts
}

func (s *applierSelector) reachesFolder(a *spoke.Applier) bool {
	return isWithin(a.Folder.Path, s.path) || reaches(&s.graph, a, s.path, s.usingFolder)
}

// reaches reports whether an applier may read the file or the directory at a path. using is the graph's DirsUsing for that path.
func reaches(graph *kustomize.Graph, a *spoke.Applier, name string, using sets.Set[string]) bool {
	dir := a.Folder.Path
	switch {
	case using.Has(dir), using.HasAny(kustomize.ComponentDirs(a)...):
		return true
	case graph.InDir(dir) != nil:
		return false
	case !a.IsFlux():
		isInDir := hasManifestExtension(name) && path.Dir(name) == dir
		return isInDir || isWithin(name, dir) && manifest.Get[bool](a.Spec, "directory", "recurse")
	}
	for user := range using {
		if isUnder(user, dir) && isFoundByScan(graph, dir, user) {
			return true
		}
	}
	return isWithin(name, dir) && isFoundByScan(graph, dir, name)
}
