package kustomize

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// imageReference is a container image, split into the parts that an entry of a kustomization's "images" can set.
type imageReference struct{ name, tag, digest string }

func parseImage(reference string) (image imageReference) {
	image.name, image.digest, _ = strings.Cut(reference, "@")
	// A colon before the last slash belongs to the registry's port.
	if colon := strings.LastIndex(image.name, ":"); colon > strings.LastIndex(image.name, "/") {
		image.tag = image.name[colon+1:]
		image.name = image.name[:colon]
	}
	return image
}

// producedImageName returns the name that an entry of "images" gives its image.
func producedImageName(entry manifest.Fields) string {
	return cmp.Or(manifest.Get[string](entry, "newName"), parseImage(manifest.Get[string](entry, "name")).name)
}

// changedImageNames returns the old and the new name of each image that differs between from and to.
func changedImageNames(from, to manifest.Fields) (names []string) {
	eachMapPair("", from, to, func(from, to manifest.Fields) {
		if oldText, newText := manifest.Get[string](from, "image"), manifest.Get[string](to, "image"); oldText != newText {
			names = append(names, parseImage(oldText).name, parseImage(newText).name)
		}
	})
	return names
}

// setImages writes each image that differs between from and to into the "images" entry that produces the old image.
// If there is such an entry, the image is also updated in from, so that no patch or document takes the change again.
func setImages(entries manifest.List, from, to manifest.Fields) {
	eachMapPair("", from, to, func(from, to manifest.Fields) {
		oldText, newText := manifest.Get[string](from, "image"), manifest.Get[string](to, "image")
		if oldText == newText || oldText == "" || newText == "" {
			return
		}
		oldImage, newImage := parseImage(oldText), parseImage(newText)
		for _, item := range slices.Backward(entries) {
			entry, _ := item.(manifest.Fields)
			produced := producedImageName(entry)
			// The entry already produces the new name if it has just been updated for another container.
			if produced == oldImage.name || produced == newImage.name {
				if canSetImage(entry, newImage) {
					setImage(entry, oldImage, newImage)
					from["image"] = newText
				}
				return
			}
		}
	})
}

// canSetImage reports whether an entry can produce an image and still follow its next newTag. A new "digest" would override that tag.
func canSetImage(entry manifest.Fields, image imageReference) bool {
	return image.digest == "" || image.tag != "" || entry["digest"] != nil
}

// leaveTagsToSource takes the changes of tags past the entries that only rename an image, by giving the image its name from before
// the entry in both from and to. A newTag in such an entry would override the next edit of the tag in the document.
func leaveTagsToSource(entries manifest.List, from, to manifest.Fields) {
	eachMapPair("", from, to, func(from, to manifest.Fields) {
		oldText, newText := manifest.Get[string](from, "image"), manifest.Get[string](to, "image")
		name := parseImage(oldText).name
		if oldText == newText || name == "" || name != parseImage(newText).name {
			return
		}
		for _, item := range slices.Backward(entries) {
			entry, _ := item.(manifest.Fields)
			if producedImageName(entry) != name {
				continue
			}
			if entry["newTag"] == nil && entry["digest"] == nil && entry["tagSuffix"] == nil {
				source := parseImage(manifest.Get[string](entry, "name")).name
				from["image"] = source + strings.TrimPrefix(oldText, name)
				to["image"] = source + strings.TrimPrefix(newText, name)
			}
			return
		}
	})
}

// setImage makes an "images" entry produce newImage instead of oldImage. It does not overwrite a field that holds a Flux variable.
func setImage(entry manifest.Fields, oldImage, newImage imageReference) {
	set := func(key, value string, addIfMissing bool) {
		_, exists := entry[key]
		if value == "" {
			delete(entry, key)
		} else if (exists || addIfMissing) && !manifest.HasVariable(manifest.Get[string](entry, key)) {
			entry[key] = value
		}
	}
	set("newName", newImage.name, newImage.name != oldImage.name)
	if newImage.tag == oldImage.tag && newImage.digest == oldImage.digest {
		return
	}
	if entry["digest"] == nil && newImage.digest != "" {
		// Whoever writes the next tag then replaces the digest with it.
		newImage.tag, newImage.digest = newImage.tag+"@"+newImage.digest, ""
	}
	set("newTag", newImage.tag, true)
	set("digest", newImage.digest, true)
	delete(entry, "tagSuffix")
}

// scalableKinds are the kinds that a kustomization's "replicas" entries apply to.
var scalableKinds = []string{"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"}

func isReplicasEntryFor(entry manifest.Value, o *RenderedObject) bool {
	fields, _ := entry.(manifest.Fields)
	return slices.Contains(scalableKinds, o.Kind) && o.hasNameInSomeLayer(manifest.Get[string](fields, "name"))
}

// setReplicas writes a changed replica count into the object's last "replicas" entry, if it has one.
// The count is then also updated in from, so that no other entry, patch or document takes the change again.
func setReplicas(entries manifest.List, o *RenderedObject, from, to manifest.Fields) {
	spec := manifest.Get[manifest.Fields](from, "spec")
	count := manifest.Get[manifest.Value](to, "spec", "replicas")
	for _, entry := range slices.Backward(entries) {
		if isReplicasEntryFor(entry, o) && count != nil && !manifest.Equal(count, spec["replicas"]) {
			entry.(manifest.Fields)["count"] = count
			spec["replicas"] = count
		}
	}
}

// changeGenerator writes the changed keys of a generated ConfigMap into its generators' literals, files and env files.
// Each key goes to the first generator that can take it, starting with the root's generators.
func (e *Editor) changeGenerator(o *RenderedObject, from, to manifest.Fields) error {
	oldData, newData := manifest.Get[manifest.Fields](from, "data"), manifest.Get[manifest.Fields](to, "data")
	keys := slices.AppendSeq(slices.Collect(maps.Keys(oldData)), maps.Keys(newData))
	keys = slices.DeleteFunc(keys, func(key string) bool { return manifest.Equal(oldData[key], newData[key]) })
	slices.Sort(keys)
	keys = slices.Compact(keys)
	return e.editLayers(e.layersOf(o), func(l *editedLayer) error {
		return l.editEntries("configMapGenerator", o.namesInLayers(), func(entries manifest.List) error {
			for _, entry := range entries {
				generator, _ := entry.(manifest.Fields)
				if o.Kind != "ConfigMap" || !o.hasNameInSomeLayer(manifest.Get[string](generator, "name")) {
					continue
				}
				var remaining []string
				for _, key := range keys {
					taken, err := e.setGeneratorKey(l.Kustomization, generator, key, oldData[key], newData[key])
					if err != nil {
						return err
					}
					if !taken {
						remaining = append(remaining, key)
					}
				}
				keys = remaining
			}
			return nil
		})
	})
}

// setGeneratorKey changes one key in a configMapGenerator, and reports whether the generator could take the change.
// oldValue is nil for a new key, which becomes a literal. newValue is nil for a removed key.
func (e *Editor) setGeneratorKey(k *Kustomization, generator manifest.Fields, key string, oldValue, newValue manifest.Value) (bool, error) {
	value, _ := newValue.(string)
	literals := manifest.Get[manifest.List](generator, "literals")
	setsKey := func(entry manifest.Value) bool {
		text, _ := entry.(string)
		return strings.HasPrefix(text, key+"=")
	}
	i := slices.IndexFunc(literals, setsKey)
	switch {
	case oldValue == nil:
		generator["literals"] = append(literals, key+"="+value)
		return true, nil
	case i >= 0 && newValue == nil:
		literals = slices.DeleteFunc(literals, setsKey)
		generator["literals"] = literals
		if len(literals) == 0 {
			delete(generator, "literals")
		}
		return true, nil
	case i >= 0:
		literals[i] = key + "=" + value
		return true, nil
	}

	// An entry of "files" is either "key=path", or a path whose base name is the key.
	for _, item := range manifest.Get[manifest.List](generator, "files") {
		source, _ := item.(string)
		name, _ := k.resolve(source[strings.Index(source, "=")+1:])
		isKeysFile := setsKey(source) || !strings.Contains(source, "=") && path.Base(source) == key
		if newValue != nil && isKeysFile && e.CheckWritable(name) == nil {
			return true, e.Files.Write(name, []byte(value))
		}
	}
	return e.setEnvFileKey(k, generator, key, newValue)
}

// setEnvFileKey changes a key's line in the first writable env file of a generator that has the key, or removes the
// line if newValue is nil. It reports whether there is such a file.
func (e *Editor) setEnvFileKey(k *Kustomization, generator manifest.Fields, key string, newValue manifest.Value) (bool, error) {
	// The first group is everything up to the value, including a byte order mark. The second group is the line ending.
	line := regexp.MustCompile(`(?m)^(\x{feff}?[ \t]*` + regexp.QuoteMeta(key) + `=)[^\r\n]*(\r?\n?)`)
	for _, item := range manifest.Get[manifest.List](generator, "envs") {
		source, _ := item.(string)
		name, _ := k.resolve(source)
		text, err := e.Files.Text(name)
		if err != nil {
			return false, err
		}
		match := line.FindSubmatchIndex(text)
		if match == nil || e.CheckWritable(name) != nil {
			continue
		}
		lineStart, valueStart, valueEnd, lineEnd := match[0], match[3], match[4], match[1]
		if newValue == nil {
			// The content must not be nil even if it is empty, or Write would remove a file that the generator still lists.
			content := append([]byte{}, text[:lineStart]...)
			return true, e.Files.Write(name, append(content, text[lineEnd:]...))
		}
		value, _ := newValue.(string)
		return true, e.Files.Write(name, slices.Concat(text[:valueStart], []byte(value), text[valueEnd:]))
	}
	return false, nil
}
