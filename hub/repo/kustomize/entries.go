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

// imageReference is a reference to a container image, in the parts that an entry of images sets.
type imageReference struct{ name, tag, digest string }

func parseImage(reference string) (i imageReference) {
	i.name, i.digest, _ = strings.Cut(reference, "@")
	if colon := strings.LastIndex(i.name, ":"); colon > strings.LastIndex(i.name, "/") {
		i.name, i.tag = i.name[:colon], i.name[colon+1:]
	}
	return i
}

// setImages gives each changed image to the entry that produces the old one.
func setImages(kustomization, from, want manifest.Fields) {
	entries := manifest.Get[manifest.List](kustomization, "images")
	eachPair("", from, want, func(from, to manifest.Fields) {
		was, is := manifest.Get[string](from, "image"), manifest.Get[string](to, "image")
		if was == is || was == "" || is == "" {
			return
		}
		for _, item := range slices.Backward(entries) {
			if entry, _ := item.(manifest.Fields); setImage(entry, parseImage(was), parseImage(is)) {
				from["image"] = is
				return
			}
		}
	})
}

func setImage(entry manifest.Fields, was, is imageReference) bool {
	name := manifest.Get[string](entry, "name")
	// The entry may have been changed for another container already.
	if produced := cmp.Or(manifest.Get[string](entry, "newName"), parseImage(name).name); produced != was.name && produced != is.name {
		return false
	}
	set := func(key, value string, needed bool) {
		if _, has := entry[key]; value == "" {
			delete(entry, key)
		} else if (has || needed) && !manifest.HasVariable(manifest.Get[string](entry, key)) {
			entry[key] = value
		}
	}
	repinned := is.tag != was.tag || is.digest != was.digest
	set("newName", is.name, is.name != was.name)
	if repinned {
		set("newTag", is.tag, true)
		set("digest", is.digest, true)
		delete(entry, "tagSuffix")
	}
	return true
}

var scalable = []string{"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"}

func scales(entry manifest.Value, o *RenderedObject) bool {
	fields, _ := entry.(manifest.Fields)
	return slices.Contains(scalable, o.Kind) && o.goesBy(manifest.Get[string](fields, "name"))
}

func setReplicas(kustomization manifest.Fields, o *RenderedObject, from, want manifest.Fields) {
	spec, count := manifest.Get[manifest.Fields](from, "spec"), manifest.Get[manifest.Value](want, "spec", "replicas")
	for _, entry := range slices.Backward(manifest.Get[manifest.List](kustomization, "replicas")) {
		if scales(entry, o) && count != nil && !manifest.Equal(count, spec["replicas"]) {
			entry.(manifest.Fields)["count"], spec["replicas"] = count, count
		}
	}
}

// changeGenerator changes the literals and the files of a generated ConfigMap.
func (e Editor) changeGenerator(o *RenderedObject, from, want manifest.Fields) error {
	was, is := manifest.Get[manifest.Fields](from, "data"), manifest.Get[manifest.Fields](want, "data")
	changed := slices.DeleteFunc(slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(is))),
		func(key string) bool { return manifest.Equal(was[key], is[key]) })
	slices.Sort(changed)
	changed = slices.Compact(changed)
	return e.eachLayer(func(k *Kustomization, fields manifest.Fields) (err error) {
		for _, item := range manifest.Get[manifest.List](fields, "configMapGenerator") {
			generator, _ := item.(manifest.Fields)
			if o.Kind != "ConfigMap" || !o.goesBy(manifest.Get[string](generator, "name")) {
				continue
			}
			changed = slices.DeleteFunc(changed, func(key string) bool {
				taken, failure := e.setKey(k, generator, key, was[key], is[key])
				err = cmp.Or(err, failure)
				return taken
			})
		}
		return err
	})
}

// setKey reports whether a generator has taken the change of one key. A value is nil if the key is not there.
func (e Editor) setKey(k *Kustomization, generator manifest.Fields, key string, was, is manifest.Value) (bool, error) {
	value, _ := is.(string)
	literals := manifest.Get[manifest.List](generator, "literals")
	isKey := func(entry manifest.Value) bool { text, _ := entry.(string); return strings.HasPrefix(text, key+"=") }
	switch i := slices.IndexFunc(literals, isKey); {
	case was == nil:
		generator["literals"] = append(literals, key+"="+value)
		return true, nil
	case i >= 0 && is == nil:
		deleteEntries(generator, "literals", isKey)
		return true, nil
	case i >= 0:
		literals[i] = key + "=" + value
		return true, nil
	}

	for _, item := range manifest.Get[manifest.List](generator, "files") {
		source, _ := item.(string)
		name, _ := k.resolve(source[strings.Index(source, "=")+1:])
		if is != nil && (isKey(source) || !strings.Contains(source, "=") && path.Base(source) == key) && e.CheckWritable(name) == nil {
			return true, e.Files.Write(name, []byte(value))
		}
	}
	line := regexp.MustCompile(`(?m)^(\x{feff}?[ \t]*` + regexp.QuoteMeta(key) + `=)[^\r\n]*(\r?\n?)`)
	for _, item := range manifest.Get[manifest.List](generator, "envs") {
		source, _ := item.(string)
		name, _ := k.resolve(source)
		text, err := e.Files.Text(name)
		if err != nil {
			return false, err
		}
		if at := line.FindSubmatchIndex(text); at != nil && is == nil && e.CheckWritable(name) == nil {
			return true, e.Files.Write(name, append(append([]byte{}, text[:at[0]]...), text[at[1]:]...))
		} else if at != nil && e.CheckWritable(name) == nil {
			return true, e.Files.Write(name, slices.Concat(text[:at[3]], []byte(value), text[at[4]:]))
		}
	}
	return false, nil
}
