package mirror

import (
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// appliersTimeout is how long plans wait for a list of appliers.
const appliersTimeout = 15 * time.Second

// applierState tracks the Flux Kustomizations and the Argo CD Applications on the mirrored cluster, which decide how the folder is
// rendered and how a credential is kept out of Git. The target plans nothing while a list of them is under way.
type applierState struct {
	// watches has one entry for each of the cluster's spoke.ApplierKinds. They outlast a lost connection.
	watches map[schema.GroupKind]*applierWatch
	// clusterID is the cluster that the watches are for.
	clusterID string
	// tracked names the appliers that objects have named as theirs.
	tracked sets.Set[string]
	// changedAt holds when each applier was last seen to change.
	changedAt map[string]time.Time
	// answer is what the plans get. Its maps and slices are replaced, and never changed.
	answer folder.Appliers
	// isOutdated is true if the answer has changed in a way that matters since the worker has taken it.
	isOutdated bool
	// wereEdited is true if an applier has been seen to change since the worker has taken the answer.
	wereEdited bool
	// isAdopted is true unless the latest plan has found a folder with recovery records.
	isAdopted bool
	// pendingSince is when a watch began to wait for its list, or zero if none waits.
	pendingSince time.Time
}

// applierWatch is a target's copy of the objects of one of spoke.ApplierKinds.
type applierWatch struct {
	objects map[types.NamespacedName]parsedObject
	// listed are the namespaces whose objects are known.
	listed spoke.Scope
	state  spoke.StreamState
}

type parsedObject struct {
	yaml   spoke.Text
	fields manifest.Fields
	// fromGit is the result of spoke.HasOptionsFromGit.
	fromGit bool
	// manager has made the object's last change.
	manager string
}

// put records an object, and reports whether that has changed anything. An object that is being deleted counts as gone,
// because the objects that an applier prunes on its way out must keep their documents.
func (w *applierWatch) put(object *spoke.Object) bool {
	name := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
	known, exists := w.objects[name]
	if !object.DeletionRequestedAt.IsZero() {
		delete(w.objects, name)
		return exists
	}
	if exists && known.yaml.Equal(object.YAML) && known.manager == object.Manager {
		return false
	}
	// The YAML is Tideway's own output, so it parses.
	fields, _ := manifest.Parse(object.YAML.Bytes())
	w.objects[name] = parsedObject{yaml: object.YAML, fields: fields, fromGit: spoke.HasOptionsFromGit(object, fields), manager: object.Manager}
	return true
}

// replace makes a list's objects the only objects in scope.
func (w *applierWatch) replace(scope spoke.Scope, objects []*spoke.Object) {
	listed := sets.New[types.NamespacedName]()
	for _, object := range objects {
		listed.Insert(types.NamespacedName{Namespace: object.Namespace, Name: object.Name})
		w.put(object)
	}
	maps.DeleteFunc(w.objects, func(name types.NamespacedName, _ parsedObject) bool {
		return scope.Has(name.Namespace) && !listed.Has(name)
	})
}

// setState records which namespaces are watched. What has been listed stays known through an interruption, but not once it is forbidden.
func (w *applierWatch) setState(state spoke.StreamState) {
	w.state = state
	known := spoke.Scope{All: w.listed.All || state.Live.All, Names: w.listed.Names.Union(state.Live.Names)}
	for namespace, err := range state.Errors {
		if apierrors.IsForbidden(err) {
			known.All = false
			known.Names.Delete(namespace)
		}
	}
	w.listed = known
}

// isUnanswered reports whether the cluster has neither listed nor forbidden the objects.
func (w *applierWatch) isUnanswered() bool {
	return !w.listed.All && !apierrors.IsForbidden(w.state.Errors[""])
}

// blocksPlans reports whether a plan would be made with appliers that are about to change.
func (a *applierState) blocksPlans() bool {
	return a.isOutdated || !a.pendingSince.IsZero() && time.Since(a.pendingSince) < appliersTimeout
}

// followsAppliers reports whether the target cares for appliers at all.
func followsAppliers(config *Config) bool {
	return config.Format == nil || config.Format.Applied == nil || *config.Format.Applied
}

// reconfigureAppliers gives each kind of applier that the cluster serves a watch. isNewConnection says that the watches start afresh.
func (s *targetState) reconfigureAppliers(isNewConnection bool) {
	a := &s.appliers
	switch {
	case !followsAppliers(&s.config):
		a.watches = nil
	case s.config.Cluster == nil || s.config.Catalog == nil:
		for _, w := range a.watches {
			w.state.Pending = false
		}
	default:
		watches := map[schema.GroupKind]*applierWatch{}
		for _, t := range s.config.Catalog.ApplierTypes() {
			w := a.watches[t.GroupKind()]
			if w == nil || a.clusterID != s.config.ClusterID {
				w = &applierWatch{objects: map[types.NamespacedName]parsedObject{}, state: spoke.StreamState{Pending: true}}
			}
			w.state.Pending = w.state.Pending || isNewConnection
			watches[t.GroupKind()] = w
		}
		// A group that discovery has missed may still be there.
		for kind, w := range a.watches {
			if watches[kind] == nil && a.clusterID == s.config.ClusterID && slices.Contains(s.config.Catalog.FailedGroups, kind.Group) {
				w.state.Pending = false
				watches[kind] = w
			}
		}
		a.watches = watches
		a.clusterID = s.config.ClusterID
	}
	s.refreshAppliers()
}

// noteAppliersOf records which appliers some of the cluster's objects name as theirs.
func (s *targetState) noteAppliersOf(objects ...*spoke.Object) {
	a := &s.appliers
	if !followsAppliers(&s.config) {
		return
	}
	var added []string
	for _, object := range objects {
		if name := spoke.ApplierOf(object); name != "" && !a.tracked.Has(name) {
			added = append(added, name)
		}
	}
	if len(added) == 0 {
		return
	}
	a.tracked = a.tracked.Union(sets.New(added...))
	s.refreshAppliers()
	if len(a.answer.Partial) > 0 {
		// The new appliers may be in namespaces that the hub may watch one by one.
		go s.syncApplierSubscriptions()
	}
}

// refreshAppliers derives the answer from the watches, and has the folder compared again if that may come to another result.
func (s *targetState) refreshAppliers() {
	a := &s.appliers
	wasPending := !a.pendingSince.IsZero()
	isPending := slices.ContainsFunc(slices.Collect(maps.Values(a.watches)), func(w *applierWatch) bool { return w.state.Pending })
	switch {
	case isPending && !wasPending:
		a.pendingSince = time.Now()
		s.timers.appliers.reset(appliersTimeout)
	case !isPending && wasPending:
		a.pendingSince = time.Time{}
		s.timers.appliers.stop()
		s.wakeWorker()
	}

	before := a.answer
	a.answer = s.deriveAppliers()
	if changed := changedAppliers(before, a.answer); len(changed) > 0 {
		a.wereEdited = true
		a.changedAt = maps.Clone(a.changedAt)
		if a.changedAt == nil {
			a.changedAt = map[string]time.Time{}
		}
		for _, name := range changed {
			a.changedAt[name] = time.Now()
		}
	}
	a.answer.ChangedAt = a.changedAt
	s.refreshVariables(before.ConfigMaps)
	if needsResync(before, a.answer, a.isAdopted, s.watches.hasCredentials()) {
		a.isOutdated = true
		s.requestResync()
	}
}

func (s *targetState) deriveAppliers() folder.Appliers {
	a := &s.appliers
	if !followsAppliers(&s.config) || len(a.watches)+len(a.tracked) == 0 {
		return folder.Appliers{}
	}
	var objects []manifest.Fields
	partial := folder.PartialLists{}
	partial.AddUndiscovered(s.config.Catalog, func(kind schema.GroupKind) bool { return a.watches[kind] != nil })
	unknown := false
	fromGit := sets.New[manifest.Identity]()
	for kind, w := range a.watches {
		for name, object := range w.objects {
			if w.listed.Has(name.Namespace) {
				objects = append(objects, object.fields)
			}
			if object.fromGit {
				fromGit.Insert(manifest.Identity{GroupKind: kind, Namespace: name.Namespace, Name: name.Name})
			}
		}
		if !w.listed.All {
			partial[kind] = w.listed
		}
		unknown = unknown || w.isUnanswered()
	}
	answer := folder.NewAppliers(spoke.AppliersIn(objects), s.config.Remote.URL(), s.config.Branch, s.config.Path)
	answer.Partial = partial
	answer.Unknown = unknown
	answer.Tracked = a.tracked
	answer.FromGit = fromGit
	return answer
}

// changedAppliers returns the names of the appliers that two answers both have, and that may render other objects in the second.
func changedAppliers(before, after folder.Appliers) (names []string) {
	type source struct {
		id      manifest.Identity
		pointer string
	}
	specs := map[source]*spoke.Applier{}
	for i, applier := range before.All {
		specs[source{applier.ID, applier.Pointer}] = &before.All[i]
	}
	for _, applier := range after.All {
		old := specs[source{applier.ID, applier.Pointer}]
		if old != nil && (old.Folder != applier.Folder || !kustomize.RenderAlike(old, &applier)) {
			names = append(names, applier.Name)
		}
	}
	return names
}

// needsResync reports whether a plan may come to another result with the appliers after than with those before.
func needsResync(before, after folder.Appliers, isAdopted, hasCredentials bool) bool {
	if (isAdopted || hasCredentials) && (before.Unknown != after.Unknown || !before.Names.Equal(after.Names)) {
		return true
	}
	if !isAdopted && !before.ApplyFolder && !after.ApplyFolder {
		return false
	}
	relevant := func(ap folder.Appliers) []spoke.Applier {
		return slices.DeleteFunc(slices.Clone(ap.All), func(a spoke.Applier) bool { return a.Source == spoke.SourceGit && !ap.ReadsRepository(&a) })
	}
	was, is := relevant(before), relevant(after)
	return len(was)+len(is) > 0 && !reflect.DeepEqual(was, is) ||
		!maps.EqualFunc(before.Partial, after.Partial, spoke.Scope.Equal) ||
		!before.Tracked.Difference(before.Names).Equal(after.Tracked.Difference(after.Names))
}

// takeAppliers returns the appliers for the worker's next plan, in a folder that may be adopted.
// wereEdited is true if someone has created, changed or deleted an applier since the last call.
func (t *target) takeAppliers(isAdopted bool) (_ folder.Appliers, wereEdited bool) {
	s := t.lock()
	defer t.unlock()
	a := &s.appliers
	wereEdited = a.wereEdited
	a.isAdopted = isAdopted
	a.isOutdated = false
	a.wereEdited = false
	return a.answer, wereEdited
}

// updateIndex brings the index up to date with the branch and the appliers, and returns what has changed since its checkpoint.
// An edit of an applier counts like an edit of the documents that the applier renders. Merely learning of an applier does not.
func (w *branchWriter) updateIndex(repo git.Dir, marker folder.Marker) (edited []manifest.Identity, rebuilt bool, _ error) {
	appliers, wereEdited := w.target.takeAppliers(!marker.HasRecords)
	if wereEdited || w.edits.started.IsZero() {
		w.index.SetAppliers(appliers)
	}
	if _, err := w.index.Update(repo); err != nil {
		return nil, false, err
	}
	edited, _ = w.index.ChangedSinceCheckpoint()
	w.index.SetAppliers(appliers)
	if _, err := w.index.Update(repo); err != nil {
		return nil, false, err
	}
	_, rebuilt = w.index.ChangedSinceCheckpoint()
	return edited, rebuilt, nil
}
