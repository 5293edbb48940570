package restore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	applyOperation  = string(metav1.ManagedFieldsOperationApply)
	updateOperation = string(metav1.ManagedFieldsOperationUpdate)
	// maxAnnotations is just below the server's limit of 256 KiB, and maxLastApplied leaves room for other annotations.
	maxAnnotations = 255 << 10
	maxLastApplied = 200 << 10
)

// recordOf returns an object's record with at least one field manager.
//
// A document without a record does not say which tool has applied it. Helm's annotations give Helm away. Any other object is
// restored as kubectl would apply it, because both Flux and a server-side apply take over from kubectl without a conflict.
func recordOf(o export.FolderObject) manifest.Record {
	record := o.Record
	if len(record.Managers) > 0 {
		return record
	}
	fields := o.Fields()
	lastApplied := &manifest.LastApplied{}
	switch {
	case isBare(fields):
		// The object has nothing that a field manager could own.
		record.Managers = []manifest.Manager{{Name: manifest.RestoreManager, Operation: updateOperation}}
	case installedBy(fields).Name != "":
		record.Managers = []manifest.Manager{{Name: "helm", Operation: applyOperation}}
	case o.Sensitive || len(lastApplied.Annotation(fields)) > maxLastApplied:
		record.Managers = []manifest.Manager{{Name: "kubectl", Operation: applyOperation}}
	default:
		record.Managers = []manifest.Manager{{Name: "kubectl-client-side-apply", Operation: updateOperation}}
		record.LastApplied = lastApplied
	}
	return record
}

// isBare reports whether a manifest has only the fields that identify its object.
func isBare(fields manifest.Fields) bool {
	rest := manifest.Copy(fields)
	manifest.Remove(rest, []string{"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"})
	return manifest.Equal(rest, manifest.Fields{"metadata": manifest.Fields{}})
}

// entryKey identifies an entry of managedFields. The server keeps one entry for a manager's applies, and one for its updates
// in each API version.
type entryKey struct{ manager, operation, subresource, apiVersion string }

// ownership is an object's managedFields, as the set of fields of each entry.
type ownership map[entryKey]*fieldpath.Set

func (o ownership) add(key entryKey, fields *fieldpath.Set) {
	o[key] = cmp.Or(o[key], fieldpath.NewSet()).Union(fields)
}

// assignManagers rewrites the managedFields of an object that a restore has written, so that each field has the manager that
// it had on the old cluster. ownerManagers has the manager of each owner reference, by the owner's UID.
func assignManagers(object manifest.Fields, s *Step, record manifest.Record, ownerManagers map[string]string) error {
	version := manifest.Get[string](object, "apiVersion")
	main := entryKey{manager: record.Managers[0].Name, operation: record.Managers[0].Operation, apiVersion: version}
	owned, times, written, err := readOwnership(object, main)
	if err != nil {
		return err
	}
	if main.operation == applyOperation {
		// A create owns the server's defaults too. An apply owns only what it has sent.
		sent := s.object.Fields()
		record.AddTracking(sent)
		written, err = setOf(manifest.FieldsIn(sent, treeOf(written)))
		if err != nil {
			return err
		}
	}

	// Take from the main manager all that others had, and all that no manager had.
	unowned := slices.Concat(s.assigned.pointers(), s.paused.pointers(),
		[]string{"/status", "/metadata/ownerReferences", annotationPointer(manifest.UnfinishedAnnotation)})
	if slices.ContainsFunc(record.Managers, func(m manifest.Manager) bool { return m.Fields[manifest.StringDataField] != nil }) {
		// The record then lists the keys that each manager had, the main manager included.
		unowned = append(unowned, "/data")
	}
	written = written.RecursiveDifference(setOfPointers(unowned))
	for _, other := range record.Managers[1:] {
		fields, err := setOf(other.Fields)
		if err != nil {
			return err
		}
		written = written.Difference(fields)
		owned.add(entryKey{other.Name, other.Operation, other.Subresource, other.APIVersion}, fields)
	}
	shared, err := setOf(record.Managers[0].Fields)
	if err != nil {
		return err
	}
	owned.add(main, written.Union(shared))
	owned.add(entryKey{manager: manifest.PauseManager, operation: updateOperation, apiVersion: version}, setOfPointers(s.paused.pointers()))
	for uid, manager := range ownerManagers {
		key := entryKey{manager: cmp.Or(manager, manifest.RestoreManager), operation: updateOperation, apiVersion: version}
		if manager == main.manager {
			key = main
		}
		owned.add(key, fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", uid))))
	}
	manifest.Put(object, "/metadata/managedFields", owned.entries(times))
	return nil
}

// readOwnership parses an object's managedFields. written has the fields that the restore has written in any name, and
// owned has the entries of all other managers.
func readOwnership(object manifest.Fields, main entryKey) (owned ownership, times map[entryKey]string, written *fieldpath.Set, _ error) {
	owned, times, written = ownership{}, map[entryKey]string{}, fieldpath.NewSet()
	for _, entry := range manifest.MapsAt(object, "metadata", "managedFields") {
		key := entryKey{
			manifest.Get[string](entry, "manager"), manifest.Get[string](entry, "operation"),
			manifest.Get[string](entry, "subresource"), manifest.Get[string](entry, "apiVersion"),
		}
		fields, err := setOf(manifest.Get[manifest.Fields](entry, "fieldsV1"))
		if err != nil {
			return nil, nil, nil, err
		}
		times[key] = manifest.Get[string](entry, "time")
		switch {
		case key.manager == manifest.PauseManager:
		case key.manager == manifest.RestoreManager, key.manager == main.manager && key.subresource == "":
			written = written.Union(fields)
		default:
			owned.add(key, fields)
		}
	}
	return owned, times, written, nil
}

// entries returns the ownership as the list for metadata.managedFields. An entry without an earlier time gets the present time.
func (o ownership) entries(times map[entryKey]string) manifest.List {
	now := time.Now().UTC().Format(time.RFC3339)
	var entries manifest.List
	for _, key := range slices.SortedFunc(maps.Keys(o), func(a, b entryKey) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		if o[key].Empty() {
			continue
		}
		entries = append(entries, manifest.Fields{
			"manager": key.manager, "operation": key.operation, "subresource": key.subresource, "apiVersion": key.apiVersion,
			"time": cmp.Or(times[key], now), "fieldsType": "FieldsV1", "fieldsV1": treeOf(o[key]),
		})
	}
	if entries == nil {
		// The server ignores an empty list. A list of one empty entry clears managedFields.
		return manifest.List{manifest.Fields{}}
	}
	return entries
}

// setOf parses a fieldsV1 tree, which may be nil.
func setOf(tree manifest.Fields) (*fieldpath.Set, error) {
	set := fieldpath.NewSet()
	if len(tree) == 0 {
		return set, nil
	}
	text, err := json.Marshal(tree)
	if err == nil {
		err = set.FromJSON(bytes.NewReader(text))
	}
	if err != nil {
		// The parser's error could quote a key of a sensitive object.
		return nil, errors.New("the field managers in its recovery record are damaged")
	}
	return set, nil
}

// treeOf is the inverse of setOf.
func treeOf(set *fieldpath.Set) manifest.Fields {
	// A set always encodes, and the result is JSON.
	text, _ := set.ToJSON()
	tree, _ := manifest.Decode(text)
	return tree
}

// setOfPointers returns the set of the fields at some JSON pointers, which lead through no list.
func setOfPointers(pointers []string) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, pointer := range pointers {
		var path fieldpath.Path
		for _, token := range manifest.PointerTokens(pointer) {
			path = append(path, fieldpath.PathElement{FieldName: &token})
		}
		set.Insert(path)
	}
	return set
}
