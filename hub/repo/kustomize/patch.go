package kustomize

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/spoke/manifest"
)

// CandidatePatches returns alternative patches that may turn a rendered object into want, or delete the object if want is nil.
// The patch that depends least on the base comes first, and none replaces a list of the base, which would hide the base's next
// change to that list. The caller uses the first that renders correctly. There are no patches if the object already equals want.
func (b *Build) CandidatePatches(o *RenderedObject, want manifest.Fields) []manifest.Value {
	from, to := b.unhashedCopies(o, want)
	if manifest.Equal(from, to) {
		return nil
	}
	// Kustomize requires a merge patch to have an apiVersion, a kind and a name.
	withIdentity := func(patch manifest.Fields) manifest.Value {
		patch["apiVersion"] = from["apiVersion"]
		patch["kind"] = from["kind"]
		metadata := manifest.Fields{"name": SourceIdentity(o.Identity, b.Root).Name}
		maps.Copy(metadata, manifest.Get[manifest.Fields](patch, "metadata"))
		patch["metadata"] = metadata
		return patch
	}
	if to == nil {
		return []manifest.Value{withIdentity(manifest.Fields{"$patch": "delete"})}
	}
	operations := jsonPatch("", from, to)
	merge, err := mergePatch(from, to)
	if err != nil || replacesList(from, merge) {
		return []manifest.Value{operations}
	}
	short := withIdentity(withoutDirectives(merge))
	ordered := withIdentity(withoutDirectives(withListOrder(merge)))
	switch {
	case manifest.Equal(short, ordered):
		return []manifest.Value{short, operations}
	case appendsWithoutIndexes(operations):
		// The ordered patch names the earlier items, and would bring one back after the base has removed it.
		return []manifest.Value{short, operations, ordered}
	default:
		return []manifest.Value{short, ordered, operations}
	}
}

// replacesList reports whether a merge patch has the whole of a list that the object has too. That is so for the lists without
// a merge key, which include all lists of a custom kind.
func replacesList(from, patch manifest.Fields) (replaces bool) {
	eachMapPair("", from, patch, func(from, patch manifest.Fields) {
		for key, value := range patch {
			_, isList := value.(manifest.List)
			isMerged := patch["$setElementOrder/"+key] != nil
			replaces = replaces || isList && !isMerged && len(manifest.Get[manifest.List](from, key)) > 0
		}
	})
	return replaces
}

// appendsWithoutIndexes reports whether a JSON patch appends to a list, and relies on no position but that of a container.
func appendsWithoutIndexes(operations manifest.List) (appends bool) {
	for _, op := range operations {
		tokens := manifest.PointerTokens(manifest.Get[string](op.(manifest.Fields), "path"))
		for i, token := range tokens[1:] {
			if _, err := strconv.Atoi(token); err == nil && tokens[i] != "containers" {
				return false
			}
			appends = appends || token == "-"
		}
	}
	return appends
}

// withListOrder returns a copy of a strategic merge patch that does not reorder lists. Kustomize moves the items that a patch
// mentions to the front of their list, so the copy also mentions, by name only, the unchanged items before each changed item.
func withListOrder(patch manifest.Fields) manifest.Fields {
	patch = manifest.Copy(patch)
	eachMapPair("", patch, patch, func(fields, _ manifest.Fields) {
		for key := range fields {
			changed := manifest.Get[manifest.List](fields, key)
			order := manifest.Get[manifest.List](fields, "$setElementOrder/"+key)
			mergeKey := manifest.MergeKey(key, changed, order)
			if mergeKey == "" || len(changed) == 0 {
				continue
			}
			var items manifest.List
			for _, stub := range order {
				i := slices.IndexFunc(changed, func(item manifest.Value) bool {
					return manifest.Equal(item.(manifest.Fields)[mergeKey], stub.(manifest.Fields)[mergeKey])
				})
				if i >= 0 {
					items = append(items, changed[i])
					changed = slices.Concat(changed[:i], changed[i+1:])
				} else if len(changed) > 0 {
					items = append(items, stub)
				}
			}
			fields[key] = append(items, changed...)
		}
	})
	return patch
}

// withoutDirectives returns a copy of a strategic merge patch without the directives that kustomize does not know,
// such as $setElementOrder. Only $patch stays.
func withoutDirectives(patch manifest.Fields) manifest.Fields {
	patch = manifest.Copy(patch)
	eachMapPair("", patch, patch, func(fields, _ manifest.Fields) {
		maps.DeleteFunc(fields, func(key string, _ manifest.Value) bool { return strings.HasPrefix(key, "$") && key != "$patch" })
	})
	return patch
}

// mergePatch returns a strategic merge patch for a built-in kind, and a JSON merge patch for any other kind.
func mergePatch(from, to manifest.Fields) (manifest.Fields, error) {
	before, beforeErr := json.Marshal(from)
	after, afterErr := json.Marshal(to)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	var text []byte
	kind := schema.FromAPIVersionAndKind(manifest.Get[string](from, "apiVersion"), manifest.Get[string](from, "kind"))
	typed, err := scheme.Scheme.New(kind)
	if err == nil {
		text, err = strategicpatch.CreateTwoWayMergePatch(before, after, typed)
	} else {
		text, err = jsonpatch.CreateMergePatch(before, after)
	}
	if err != nil {
		return nil, err
	}
	return manifest.Decode(text)
}

// SetPatch writes Tideway's own patch for an object to the named file, and lists that file in the root's "patches".
// A nil patch removes both the file and the entry. SetPatch fails if the file exists and is not such a patch.
func (e *Editor) SetPatch(name string, id manifest.Identity, patch manifest.Value) error {
	file, err := e.Files.Open(name)
	err = cmp.Or(e.CheckWritable(name), err)
	if err != nil {
		return err
	}
	old, index := file.FirstValue()
	isOwnPatch := e.UsesFile(name) && index >= 0 && document.HasMark(file.Documents[index].Text)
	switch {
	case file.ValueCount > 0 && !isOwnPatch:
		return fmt.Errorf("%s is in the way of a patch: rename it", name)
	case patch == nil:
		err = e.Files.Write(name, nil)
	case old != nil:
		file.SetDocument(index, patch)
	default:
		err = e.Files.Write(name, append([]byte(manifest.Mark), manifest.CompactLayout.Block(patch, 0)...))
	}
	if err != nil {
		return err
	}
	root, err := e.open(e.Root)
	if err != nil {
		return err
	}
	if patch != nil {
		root.addEntry("patches", name, manifest.Fields{"path": e.Root.referenceTo(name), "target": e.patchTarget(id)})
		return nil
	}
	return root.removeEntries("patches", []string{pathName(name)}, func(entry manifest.Value) bool {
		reference, _ := patchOf(entry)
		return e.Root.refersTo(reference, name)
	})
}

// patchTarget returns the "target" that selects an object in the root's "patches". Kustomize applies those patches
// before the root's own namespace, prefix and suffix, and before the applier's work, so the target leaves these out.
func (e *Editor) patchTarget(id manifest.Identity) manifest.Fields {
	source := SourceIdentity(id, e.Root)
	if o := e.Describing(id); o != nil && e.Applier != nil {
		source = beforeApplier(source, o)
	}
	target := manifest.Fields{"kind": id.Kind, "name": source.Name}
	if manifest.HasVariable(source.Name) {
		// The name in a target is a regular expression.
		target["name"] = regexp.QuoteMeta(source.Name)
	}
	if source.Namespace != "" && e.Root.Namespace == "" {
		target["namespace"] = source.Namespace
	}
	if strings.Contains(id.Group, ".") {
		target["group"] = id.Group
	}
	return target
}

// beforeApplier takes out of an object's identity what its applier adds after the build: the values of variables,
// and the namespace of an Application's destination.
func beforeApplier(id manifest.Identity, o *RenderedObject) manifest.Identity {
	metadata := manifest.Get[manifest.Fields](o.Fields(), "metadata")
	if manifest.HasVariable(manifest.Get[string](metadata, "name")) {
		id.Name = o.Source.Name
	}
	if built := manifest.Get[string](metadata, "namespace"); built == "" || manifest.HasVariable(built) {
		id.Namespace = ""
	}
	return id
}
