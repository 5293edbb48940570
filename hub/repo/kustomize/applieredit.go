package kustomize

import (
	"cmp"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// ChangeApplier returns the Spec that the build's Applier needs so that its own options render o as want. Fields that the
// Applier does not set are left to an Editor. Like an Editor's edits, the result is a best guess that has to be rendered.
// checkWritable returns an error for a file that the Editor may not edit.
func (b *Build) ChangeApplier(o *RenderedObject, want manifest.Fields, checkWritable func(file string) error) manifest.Fields {
	from, to := b.unhashedCopies(o, want)
	b.leaveTagsToFiles(o, from, to, checkWritable)
	spec := manifest.Copy(b.Applier.Spec)
	options := optionsIn(b.Applier, spec)
	// An option that is applied later overrides the others, so it takes its changes first.
	if b.Applier.IsFlux() {
		setSharedMetadata(manifest.Get[manifest.Fields](options, "commonMetadata", "labels"), "labels", from, to)
		setSharedMetadata(manifest.Get[manifest.Fields](options, "commonMetadata", "annotations"), "annotations", from, to)
		b.setFluxImages(manifest.Get[manifest.List](options, "images"), from, to)
	} else {
		b.setArgoImages(manifest.Get[manifest.List](options, "images"), from, to)
		setArgoReplicas(manifest.Get[manifest.List](options, "replicas"), o, from, to)
		setSharedMetadata(manifest.Get[manifest.Fields](options, "commonLabels"), "labels", from, to)
		setSharedMetadata(manifest.Get[manifest.Fields](options, "commonAnnotations"), "annotations", from, to)
	}
	for _, entry := range slices.Backward(manifest.MapsAt(options, "patches")) {
		setInlinePatch(entry, o, from, to)
	}
	return spec
}

// setSharedMetadata writes the changes of an object's labels or annotations into the entries that an applier gives to every object.
func setSharedMetadata(shared manifest.Fields, key string, from, to manifest.Fields) {
	before, after := manifest.Get[manifest.Fields](from, "metadata", key), manifest.Get[manifest.Fields](to, "metadata", key)
	for name := range shared {
		switch {
		case before[name] == nil || manifest.Equal(before[name], after[name]):
		case after[name] == nil:
			delete(shared, name)
		default:
			shared[name] = after[name]
			before[name] = after[name]
		}
	}
}

// leaveTagsToFiles is leaveTagsToSource for the entries of the build's applier. It takes a new tag past an entry that only renames
// the image, if the file that sets the tag is writable.
func (b *Build) leaveTagsToFiles(o *RenderedObject, from, to manifest.Fields, checkWritable func(file string) error) {
	if b.Applier == nil {
		return
	}
	var renames manifest.List
	for _, item := range manifest.Get[manifest.List](optionsIn(b.Applier, b.Applier.Spec), "images") {
		entry := imageEntryOf(item)
		if entry.NewName == "" || entry.NewTag != "" || entry.Digest != "" {
			continue
		}
		name, file := entry.Name, o.File
		if i := slices.IndexFunc(b.Root.fileImages, func(own types.Image) bool { return own.Name == entry.Name }); i >= 0 {
			// Argo CD replaces the file's entry, and an Editor would take that entry for one that counts.
			if !b.Applier.IsFlux() {
				continue
			}
			own := b.Root.fileImages[i]
			name = cmp.Or(own.NewName, name)
			if own.NewTag != "" || own.Digest != "" {
				file = b.Root.File
			}
		}
		if !o.Generated && checkWritable(file) == nil {
			renames = append(renames, manifest.Fields{"name": name, "newName": entry.NewName})
		}
	}
	if len(renames) > 0 {
		leaveTagsToSource(renames, from, to)
	}
}

// LosesApplierTag reports whether want has an image with a digest and no tag, where an entry of the build's Applier sets a tag
// and no digest. Any edit that renders such an image would override the entry's next tag.
func (b *Build) LosesApplierTag(o *RenderedObject, want manifest.Fields) (loses bool) {
	entries := manifest.Get[manifest.List](optionsIn(b.Applier, b.Applier.Spec), "images")
	from, to := b.unhashedCopies(o, want)
	eachMapPair("", from, to, func(from, to manifest.Fields) {
		oldImage, newImage := parseImage(manifest.Get[string](from, "image")), parseImage(manifest.Get[string](to, "image"))
		setsTag := func(item manifest.Value) bool {
			entry := imageEntryOf(item)
			return entry.NewTag != "" && entry.Digest == "" && cmp.Or(entry.NewName, parseImage(entry.Name).name) == oldImage.name
		}
		loses = loses || oldImage != newImage && newImage.digest != "" && newImage.tag == "" && slices.ContainsFunc(entries, setsTag)
	})
	return loses
}

// imageEntryOf returns an item of an applier's "images", which is a map in Flux and a string in Argo CD.
func imageEntryOf(item manifest.Value) (image types.Image) {
	if text, isText := item.(string); isText {
		return parseArgoImage(text)
	}
	if fields, _ := item.(manifest.Fields); !decodeOptions(fields, &image) {
		return types.Image{}
	}
	return image
}

// changedImage returns an applier's entry of "images" with the changes of the images that the entry produces.
func (b *Build) changedImage(entry types.Image, from, to manifest.Fields) types.Image {
	// The entry may have been merged with an entry of the root, which can supply the new name.
	i := slices.IndexFunc(b.Root.Images, func(merged types.Image) bool { return merged.Name == entry.Name })
	if i < 0 {
		return entry
	}
	produced := cmp.Or(b.Root.Images[i].NewName, parseImage(entry.Name).name)
	eachMapPair("", from, to, func(from, to manifest.Fields) {
		oldText, newText := manifest.Get[string](from, "image"), manifest.Get[string](to, "image")
		oldImage, newImage := parseImage(oldText), parseImage(newText)
		if oldText == newText || newText == "" || oldImage.name != produced {
			return
		}
		// A new digest would override the entry's next newTag, so whoever writes that tag has to replace the digest with it.
		joinsTag := entry.Digest == "" && newImage.digest != ""
		if joinsTag && newImage.tag == "" {
			return
		}
		if newImage.name != oldImage.name {
			entry.NewName = newImage.name
		}
		if newImage.tag != oldImage.tag || newImage.digest != oldImage.digest {
			entry.NewTag, entry.Digest = newImage.tag, newImage.digest
			if joinsTag {
				entry.NewTag, entry.Digest = newImage.tag+"@"+newImage.digest, ""
			}
		}
		from["image"] = newText
	})
	return entry
}

func (b *Build) setFluxImages(entries manifest.List, from, to manifest.Fields) {
	for _, item := range slices.Backward(entries) {
		entry, _ := item.(manifest.Fields)
		var image types.Image
		if !decodeOptions(entry, &image) {
			continue
		}
		image = b.changedImage(image, from, to)
		for key, value := range map[string]string{"newName": image.NewName, "newTag": image.NewTag, "digest": image.Digest} {
			if value != "" {
				entry[key] = value
			} else if entry[key] != "" {
				delete(entry, key)
			}
		}
	}
}

func (b *Build) setArgoImages(entries manifest.List, from, to manifest.Fields) {
	for i, item := range slices.Backward(entries) {
		text, _ := item.(string)
		image := parseArgoImage(text)
		if changed := b.changedImage(image, from, to); changed != image {
			entries[i] = formatArgoImage(changed)
		}
	}
}

func setArgoReplicas(entries manifest.List, o *RenderedObject, from, to manifest.Fields) {
	spec := manifest.Get[manifest.Fields](from, "spec")
	count, hasCount := manifest.Get[manifest.Value](to, "spec", "replicas").(int64)
	for _, item := range slices.Backward(entries) {
		if !hasCount || !isReplicasEntryFor(item, o) || manifest.Equal(count, spec["replicas"]) {
			continue
		}
		entry, _ := item.(manifest.Fields)
		if _, isText := entry["count"].(string); isText {
			entry["count"] = strconv.FormatInt(count, 10)
		} else {
			entry["count"] = count
		}
		spec["replicas"] = count
	}
}

// setInlinePatch writes the changes of the fields that an entry of "patches" sets into the entry.
func setInlinePatch(entry manifest.Fields, o *RenderedObject, from, to manifest.Fields) {
	target := manifest.Get[manifest.Fields](entry, "target")
	entry["patch"] = revisePatch(manifest.Get[string](entry, "patch"), func(_ int, patch manifest.Value) manifest.Value {
		if applies, _ := patchApplies(target, patch, o); !applies {
			return patch
		}
		if operations, isJSONPatch := patch.(manifest.List); isJSONPatch {
			propagateToJSONPatch(operations, from, to)
			return patch
		}
		patch, _ = propagate("", patch, from, to, false)
		return patch
	})
}

// revisePatch returns the text of an inline patch after change has edited a copy of each of its documents.
func revisePatch(text string, change func(index int, patch manifest.Value) manifest.Value) string {
	parsed := document.Parse("", []byte(text))
	changes := yamledit.DocumentChanges{Set: map[int]manifest.Value{}}
	for i, doc := range documentsOf(parsed) {
		if changed := change(i, manifest.Copy(doc.Value)); !manifest.Equal(changed, doc.Value) {
			changes.Set[i] = changed
		}
	}
	if len(changes.Set) == 0 {
		return text
	}
	revised, err := parsed.Revise(changes)
	if err != nil {
		return text
	}
	return string(revised)
}

// CarryOptions makes the change from one Spec of an applier to another in written, which is the same part of the applier's
// document. The document can differ from the cluster's applier: it may be newer, or may be changed on its way by patches and
// variables. CarryOptions returns false if written lacks something that the change concerns, or has a variable there.
func CarryOptions(written, from, to manifest.Fields) (manifest.Fields, bool) {
	c := carrier{complete: true}
	carried, _ := c.carry("", manifest.Copy(written), from, to).(manifest.Fields)
	return carried, c.complete
}

// carrier holds the state of one call of CarryOptions.
type carrier struct{ complete bool }

// carry returns written with the change. field is the key that holds the values.
func (c *carrier) carry(field string, written, from, to manifest.Value) manifest.Value {
	if manifest.Equal(from, to) || manifest.Equal(written, to) {
		return written
	}
	if fromMap, toMap, ok := bothAs[manifest.Fields](from, to); ok {
		return c.carryFields(written, fromMap, toMap)
	}
	if fromList, toList, ok := bothAs[manifest.List](from, to); ok && len(fromList) == len(toList) {
		return c.carryItems(field, written, fromList, toList)
	}
	text, isText := written.(string)
	oldText, _ := from.(string)
	newText, _ := to.(string)
	_, isList := written.(manifest.List)
	switch {
	case manifest.Equal(written, from):
		return to
	case isText && field == "patch":
		before, after := documentsOf(document.Parse("", []byte(oldText))), documentsOf(document.Parse("", []byte(newText)))
		return revisePatch(text, func(i int, patch manifest.Value) manifest.Value {
			if i >= len(before) || len(before) != len(after) {
				c.complete = false
				return patch
			}
			return c.carry("", patch, before[i].Value, after[i].Value)
		})
	case written == nil, isList, manifest.ValueHasVariable(written):
		c.complete = false
		return written
	default:
		return to
	}
}

func (c *carrier) carryFields(written manifest.Value, from, to manifest.Fields) manifest.Value {
	fields, isMap := written.(manifest.Fields)
	if !isMap {
		c.complete = false
		return written
	}
	for key, value := range to {
		if carried := c.carry(key, fields[key], from[key], value); carried != nil {
			fields[key] = carried
		}
	}
	for key := range from {
		if _, stays := to[key]; !stays {
			delete(fields, key)
		}
	}
	return fields
}

func (c *carrier) carryItems(field string, written manifest.Value, from, to manifest.List) manifest.Value {
	items, _ := written.(manifest.List)
	for i := range from {
		if manifest.Equal(from[i], to[i]) {
			continue
		}
		at := counterpart(field, items, from[i], to[i])
		if at < 0 {
			c.complete = false
			continue
		}
		items[at] = c.carry("", items[at], from[i], to[i])
	}
	return written
}

// counterpart returns the index of the item that stands for a changed item, or -1 unless there is exactly one.
func counterpart(field string, items manifest.List, from, to manifest.Value) int {
	if i := slices.IndexFunc(items, func(item manifest.Value) bool { return manifest.Equal(item, from) || manifest.Equal(item, to) }); i >= 0 {
		return i
	}
	key := itemKey(field, from)
	hasKey := func(item manifest.Value) bool { return itemKey(field, item) == key }
	i := slices.IndexFunc(items, hasKey)
	if i < 0 || slices.ContainsFunc(items[i+1:], hasKey) {
		return -1
	}
	return i
}

// itemKey returns what an item of a list in an applier's options is about, as opposed to the values that it sets.
func itemKey(field string, item manifest.Value) string {
	if text, isText := item.(string); isText && field == "images" {
		return parseArgoImage(text).Name
	}
	fields, _ := item.(manifest.Fields)
	if field == "patches" && fields["target"] == nil {
		patch, _ := document.Parse("", []byte(manifest.Get[string](fields, "patch"))).FirstValue()
		patched, _ := patch.(manifest.Fields)
		id, _ := manifest.IdentityOf(patched)
		return id.String()
	}
	return asJSON(manifest.List{fields["name"], fields["target"], fields["op"], fields["path"]})
}
