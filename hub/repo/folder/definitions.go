package folder

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/hub/repo/postbuild"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/credscan"
	"tideway.dev/tideway/spoke/manifest"
)

// redefinition is the edit of a document that gives a variable a new value.
type redefinition struct {
	// source is the Kustomization or the ConfigMap that defines the variable, and doc is its document.
	source manifest.Identity
	doc    *indexedDocument
	// wanted is the document as it has to become.
	wanted manifest.Fields
	// alsoSynced are the other objects that use the definition, and that match the folder with the new value.
	alsoSynced []manifest.Identity
}

// blockImpossibleDefinitions turns those Definitions of an adaptation that the folder cannot take into blocked changes.
func (f Folder) blockImpossibleDefinitions(adapted manifest.Adaptation, written manifest.Fields, live *LiveObject, s substitution) manifest.Adaptation {
	if len(adapted.Definitions) == 0 {
		return adapted
	}
	var possible []manifest.Definition
	for _, definition := range adapted.Definitions {
		if _, err := f.redefine(definition, live, adapted.Document, s); err != nil {
			adapted.Blocked = append(adapted.Blocked, blockedDefinition(definition, err))
		} else {
			possible = append(possible, definition)
		}
	}
	adapted.Definitions = possible
	adapted.Changed = len(possible) > 0 || !manifest.Equal(adapted.Document, written)
	return adapted
}

func blockedDefinition(definition manifest.Definition, cause error) manifest.BlockedChange {
	return manifest.BlockedChange{Pointer: definition.Pointer, Variables: []string{definition.Variable}, Cause: "was changed by hand, but " + cause.Error()}
}

// redefine returns the edit that gives a variable the value that a live object needs. document is the object's document as it
// is to become. The error is a clause that says why there is no such edit, and holds no value.
func (f Folder) redefine(definition manifest.Definition, live *LiveObject, document manifest.Fields, s substitution) (redefinition, error) {
	if live.Sensitive || slices.ContainsFunc(f.credentialPointers(live), func(pointer string) bool { return isAtOrBelow(pointer, definition.Pointer) }) {
		return redefinition{}, errors.New("it holds a secret value, which is not written into a variable's definition")
	}
	r, err := f.editDefinition(s.onCluster, definition.Variable, definition.Value, 0)
	if err != nil {
		return redefinition{}, err
	}
	if user, found := f.Index.match(live); found {
		f.Index.noteVariableUser(r.doc.Identity, user)
	}

	after := f
	after.redefined = map[manifest.Identity]manifest.Fields{}
	maps.Copy(after.redefined, f.redefined)
	after.redefined[r.source] = r.wanted
	for _, a := range f.substitutingAppliers() {
		onCluster := VariablesOf(a, f.Appliers.ConfigMaps)
		names := postbuild.ChangedVariables(f.inFolder(onCluster, 0), after.inFolder(onCluster, 0))
		if len(names) == 0 {
			continue
		}
		synced, err := after.checkUses(a, names, live, document)
		if err != nil {
			return redefinition{}, err
		}
		r.alsoSynced = append(r.alsoSynced, synced...)
	}
	return r, nil
}

// editDefinition finds the document that decides a variable's value, and gives the variable a new value there.
// If a parent Kustomization supplies the value, editDefinition goes on to the parent's variable.
func (f Folder) editDefinition(variables postbuild.Variables, name, value string, parents int) (redefinition, error) {
	source, isSet := variables.SourceOf(name)
	switch {
	case !isSet:
		return redefinition{}, fmt.Errorf("nothing defines ${%s}", name)
	case source.Hidden || parents > maxParents:
		return redefinition{}, fmt.Errorf("the hub cannot read the definition of ${%s}", name)
	}
	doc, fields := f.definingDocument(source.Object)
	written, isWritten := definitionsIn(source.Object, fields)[name].(string)
	if !isWritten {
		return redefinition{}, fmt.Errorf("%s defines ${%s}, and that definition is not in the folder", source.Object, name)
	}

	parent := f.substitutionInto(doc, fields).onCluster
	spelled, needed, ok := postbuild.Respell(written, value, f.inFolder(parent, parents+1))
	if !ok {
		return redefinition{}, fmt.Errorf("the definition of ${%s} in %s cannot give the new value", name, doc.FileLine)
	}
	for name, value := range needed {
		return f.editDefinition(parent, name, value, parents+1)
	}
	if doc.hasHashedName() {
		return redefinition{}, fmt.Errorf("the name of the ConfigMap that defines ${%s} in %s has a hash of its content", name, doc.FileLine)
	}
	wanted := manifest.Copy(fields)
	pointer := manifest.ChildPointer(definitionsPointer(source.Object), name)
	manifest.Put(wanted, pointer, spelled)
	if slices.ContainsFunc(f.Format.credentialsIn(source.Object, wanted), func(found credscan.Finding) bool { return found.Pointer == pointer }) {
		return redefinition{}, fmt.Errorf("the new value of ${%s} is a credential", name)
	}
	return redefinition{source: source.Object, doc: doc, wanted: wanted}, nil
}

// checkUses returns an error unless each document of an applier that uses one of some variables gives what the cluster has.
// changed is the object whose change is planned, and document is its document as that is to become.
// checkUses returns the other objects that use the variables, and that match their documents in all fields.
func (f Folder) checkUses(a *spoke.Applier, names []string, changed *LiveObject, document manifest.Fields) (synced []manifest.Identity, _ error) {
	docs, complete := f.documentsAppliedBy(a)
	if !complete {
		return nil, fmt.Errorf("%s has the same definition, and applies files that the folder does not have", a.Name)
	}
	for _, doc := range docs {
		written, uses := f.readIfUsing(doc, names)
		if !uses {
			continue
		}
		objects := f.objectsDescribedBy(doc)
		if id, _ := f.Index.match(changed); id == doc.Identity {
			if own, _ := f.Index.documentFor(id, changed); own == doc {
				objects, written = []*LiveObject{changed}, document
			}
		}
		if len(objects) == 0 {
			return nil, fmt.Errorf("%s uses the same definition, and the target sees no object for that document", doc.FileLine)
		}
		for _, live := range objects {
			result, matches := f.compareUse(written, live, doc, names)
			if !matches {
				return nil, fmt.Errorf("%s uses the same definition, and would no longer give what the cluster has", doc.FileLine)
			}
			if live != changed && !result.Changed && len(result.Blocked) == 0 {
				synced = append(synced, live.Identity())
			}
		}
	}
	return synced, nil
}

// documentsAppliedBy returns the folder's documents that an applier applies, sorted by file and line.
// complete is false if the applier may apply other documents as well.
func (f Folder) documentsAppliedBy(a *spoke.Applier) (docs []*indexedDocument, complete bool) {
	complete = a.Folder.Path == f.Index.path || isUnder(a.Folder.Path, f.Index.path)
	for _, sameIdentity := range f.Index.byIdentity {
		for _, doc := range sameIdentity {
			if by := f.Index.applierOf(doc); by != nil && by.ID == a.ID {
				docs = append(docs, doc)
				complete = complete && (doc.build == nil || doc.build.Incomplete == nil)
			}
		}
	}
	slices.SortFunc(docs, func(a, b *indexedDocument) int { return a.FileLine.Compare(b.FileLine) })
	return docs, complete && len(docs) > 0
}

// readIfUsing returns a document's fields, and whether Flux substitutes one of some variables in the document. A use in the
// definition of another variable does not count, because the uses of that variable are checked instead.
func (f Folder) readIfUsing(doc *indexedDocument, names []string) (_ manifest.Fields, uses bool) {
	if doc.rendered != nil && !bytes.Contains(doc.rendered.JSON, []byte("${")) {
		return nil, false
	}
	written, _, err := f.readDocument(doc)
	if err != nil {
		return nil, true
	}
	if !f.substitutionInto(doc, written).applies {
		return written, false
	}
	rest := written
	if doc.GroupKind == spoke.KustomizationKind {
		rest = manifest.Copy(written)
		manifest.Remove(rest, []string{definitionsPointer(doc.Identity)})
	}
	return written, sets.New(names...).HasAny(postbuild.VariablesIn(rest)...)
}

// objectsDescribedBy returns the live objects whose document is doc.
func (f Folder) objectsDescribedBy(doc *indexedDocument) []*LiveObject {
	return slices.DeleteFunc(f.Live.CoveredBy(doc.Identity), func(live *LiveObject) bool {
		found, _ := f.findDocument(live)
		return found != doc || !live.HasManifest()
	})
}

// compareUse compares a document with its object, and reports whether each field with one of some variables is known to match.
func (f Folder) compareUse(written manifest.Fields, live *LiveObject, doc *indexedDocument, names []string) (postbuild.Result, bool) {
	c, _, err := f.comparison(written, live, doc.build, f.substitutionBy(f.Index.applierOf(doc)))
	if err != nil || written == nil {
		return postbuild.Result{}, false
	}
	c.Exact = true
	if f.definesVariables(live.Identity()) {
		c.Ignored = append(c.Ignored, definitionsPointer(live.Identity()))
	}
	result := postbuild.Adapt(c)
	usesNames := func(field manifest.BlockedChange) bool { return sets.New(names...).HasAny(field.Variables...) }
	return result, !slices.ContainsFunc(slices.Concat(result.Blocked, result.Uncompared), usesNames)
}

// definitionsAhead returns pointers to the definitions in the document of a Kustomization or a ConfigMap that are ahead of the
// cluster. The object keeps its old values until Flux applies the folder, which is no reason to change the document back.
func (f Folder) definitionsAhead(id manifest.Identity, c postbuild.Comparison) (pointers []string) {
	owners := manifest.OwnershipOf(c.Live.Fields, c.Live.Facts, c.Live.Record)
	live, before := definitionsIn(id, c.Live.Fields), definitionsIn(id, c.Before.Fields)
	for name, written := range definitionsIn(id, c.Document) {
		if live[name] == nil || manifest.Equal(live[name], written) {
			continue
		}
		pointer := manifest.ChildPointer(definitionsPointer(id), name)
		hasJustChanged := c.Before.Fields != nil && !manifest.Equal(before[name], live[name])
		if owners.WriterOf(pointer) == manifest.FluxWriter || !hasJustChanged && f.isHotfixed(id, name) {
			pointers = append(pointers, pointer)
		}
	}
	return pointers
}

// isHotfixed reports whether someone has given an object on the cluster the value that the folder gives a variable of a source.
// A value that Flux has applied does not count: the source had that value too, and has been changed since.
func (f Folder) isHotfixed(source manifest.Identity, name string) bool {
	names := []string{name}
	for _, a := range f.substitutingAppliers() {
		if defining, _ := VariablesOf(a, f.Appliers.ConfigMaps).SourceOf(name); defining.Object != source {
			continue
		}
		docs, _ := f.documentsAppliedBy(a)
		for _, doc := range docs {
			written, uses := f.readIfUsing(doc, names)
			hasValue := func(live *LiveObject) bool {
				_, matches := f.compareUse(written, live, doc, names)
				return matches && f.wasChangedByHand(written, live, doc, name)
			}
			if uses && slices.ContainsFunc(f.objectsDescribedBy(doc), hasValue) {
				return true
			}
		}
	}
	return false
}

// wasChangedByHand reports whether someone other than Flux has given a field with a variable another value than the cluster's
// definitions give it.
func (f Folder) wasChangedByHand(written manifest.Fields, live *LiveObject, doc *indexedDocument, name string) bool {
	c, _, err := f.comparison(written, live, doc.build, f.substitutionBy(f.Index.applierOf(doc)))
	if err != nil {
		return false
	}
	c.InFolder = c.OnCluster
	result := postbuild.Adapt(c)
	return slices.ContainsFunc(result.Definitions, func(d manifest.Definition) bool { return d.Variable == name }) ||
		slices.ContainsFunc(result.Blocked, func(field manifest.BlockedChange) bool { return slices.Contains(field.Variables, name) })
}

// acceptDefinitions adds to the plan the edits of definitions that a change needs, or records their refusals.
// c is the comparison of the change's object with its document.
func (p *planBuilder) acceptDefinitions(change Change, c documentComparison) error {
	done := sets.New[string]()
	for _, definition := range c.adapted.Definitions {
		if done.Has(definition.Variable) {
			continue
		}
		belongs, err := p.belongsToChange(definition, change.LiveObject, c)
		if err != nil {
			return err
		}
		if !belongs {
			p.Diverged = append(p.Diverged, change.Identity())
			continue
		}
		done.Insert(definition.Variable)
		if err := p.recordRefusal(change, p.acceptDefinition(definition, change, c)); err != nil {
			return err
		}
	}
	return nil
}

// belongsToChange reports whether the change that is being planned has brought the value that a definition needs.
// Otherwise the value is an older difference between the object and the folder, which stays.
func (p *planBuilder) belongsToChange(definition manifest.Definition, live *LiveObject, c documentComparison) (bool, error) {
	limit := p.limitOf(live, c.doc)
	if limit == nil {
		return true, nil
	}
	if limit.Yields || definition.Pointer == manifest.ReplicasPointer && limit.mayBeAutoscaled() {
		return false, nil
	}
	if limit.Before != nil {
		before, _, err := p.adapt(c.written, limit.unconverted(limit.Before), c.doc.build)
		return !slices.Contains(before.Definitions, definition), err
	}
	// The filter decides by who has written a field and when, so any new value will do to ask it.
	probe := manifest.Copy(c.written)
	manifest.Put(probe, definition.Pointer, definition.Value)
	return !manifest.Equal(p.writeFilter(limit).Apply(c.written, probe, live.Object.LiveFacts), c.written), nil
}

// acceptDefinition adds the edit of one definition to the plan. Only the line that has the definition may change, so no patch is tried.
func (p *planBuilder) acceptDefinition(definition manifest.Definition, change Change, c documentComparison) error {
	r, err := p.redefine(definition, change.LiveObject, c.adapted.Document, p.substitutionOf(change.LiveObject, c.doc.build))
	if err != nil {
		return blockedRefusal(c.doc, blockedDefinition(definition, err))
	}
	source := &LiveObject{
		Type:   &spoke.Type{GroupVersionResource: schema.GroupVersionResource{Group: r.source.Group}, Kind: r.source.Kind, Namespaced: true},
		Object: &spoke.Object{Namespace: r.source.Namespace, Name: r.source.Name},
		wanted: r.wanted,
	}
	edit := &pendingEdit{
		Edit:               Edit{Change: Change{LiveObject: source, Operation: spoke.Update}},
		documentComparison: documentComparison{state: needsEdit, doc: r.doc, adapted: manifest.Adaptation{Document: r.wanted, Changed: true}},
		build:              r.doc.build,
	}
	attempt, err := p.tryDefinition(edit)
	if isRefusal(err) {
		return blockedRefusal(c.doc, blockedDefinition(definition, fmt.Errorf("its definition in %s cannot be edited: %w", r.doc.FileLine, err)))
	}
	if err != nil {
		return err
	}
	// The commit is about the object that was changed, and not about the object that has the definition.
	edit.Change, edit.Version, edit.adapted = change, change.version, c.adapted
	p.accept(attempt, []*pendingEdit{edit})
	p.redefined[r.source] = r.wanted
	p.AlsoSynced = append(p.AlsoSynced, r.alsoSynced...)
	return nil
}

// tryDefinition returns the attempt that edits the document with a definition, or a refusal.
func (p *planBuilder) tryDefinition(edit *pendingEdit) (editAttempt, error) {
	if err := p.checkOutsideOverlays(edit); err != nil {
		return editAttempt{}, err
	}
	attempt, err := p.try([]*pendingEdit{edit}, kustomize.EditAll)
	if mismatch := attempt.mismatches[edit]; err == nil && mismatch != nil {
		return editAttempt{}, cmp.Or(p.Index.checkWritable(edit.doc.File, edit.build), mismatch)
	}
	return attempt, err
}

// noteVariableUser records that a change of the object with the document user can lead to an edit of the document definition.
func (ix *Index) noteVariableUser(definition, user manifest.Identity) {
	if ix.variableUsers == nil {
		ix.variableUsers = map[manifest.Identity]sets.Set[manifest.Identity]{}
	}
	ix.variableUsers[definition] = ix.variableUsers[definition].Union(sets.New(user))
}

// WithVariableUsers returns some documents, and the documents whose objects have needed a new value for a variable that one of
// those documents defines. A person's edit of such a definition is as good as an edit of the documents that use it.
func (ix *Index) WithVariableUsers(documents []manifest.Identity) []manifest.Identity {
	if len(ix.variableUsers) == 0 {
		return documents
	}
	all := sets.New(documents...)
	for _, id := range documents {
		maps.Copy(all, ix.variableUsers[id])
	}
	return all.UnsortedList()
}
