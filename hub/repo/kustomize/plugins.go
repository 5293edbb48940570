package kustomize

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/spoke/manifest"
)

const pluginNotRun = "only kustomize's built-in plugins are run, from a file or inline, and none that takes a URL"

// usableGenerators returns the entries of "generators" that are safe to run. Any other entry makes the build incomplete.
func (f *buildFS) usableGenerators(k *Kustomization) (usable []string, _ error) {
	for _, entry := range k.Generators {
		count, err := f.countSafePlugins(k, entry)
		if err != nil {
			return nil, err
		}
		if count > 0 {
			usable = append(usable, entry)
		} else {
			f.markIncomplete(k.problemAt(entry, pluginNotRun))
		}
	}
	return usable, nil
}

// checkTransformers fails the build unless every entry of "transformers" is safe to run.
// A transformer cannot be left out like a generator, because the other objects would then be rendered wrongly.
func (f *buildFS) checkTransformers(k *Kustomization) error {
	for _, entry := range k.Transformers {
		count, err := f.countSafePlugins(k, entry)
		if err != nil {
			return err
		}
		if count == 0 {
			return k.problemAt(entry, pluginNotRun)
		}
		f.pluginCounts[k.File] += count
	}
	return nil
}

// countSafePlugins returns the number of configurations in a plugin entry, which is a file or inline YAML.
// It returns 0 unless the entry holds only safe configurations of built-in plugins.
func (f *buildFS) countSafePlugins(k *Kustomization, entry string) (int, error) {
	parsed := document.Parse(k.File, []byte(entry))
	if !isInline(entry) {
		name, _ := k.resolve(entry)
		file := f.trackFile(name)
		if !file.ID.IsZero() {
			var err error
			parsed, err = f.cache.Read(f.repo, file)
			if err != nil {
				return 0, err
			}
		}
	}
	if len(parsed.Objects) != parsed.ValueCount || slices.ContainsFunc(parsed.Objects, isUnsafeConfig) {
		return 0, nil
	}
	return len(parsed.Objects), nil
}

// isUnsafeConfig reports whether a plugin's configuration could make kustomize run a program, use the network or exhaust the memory.
func isUnsafeConfig(config document.ManifestObject) bool {
	return config.Fields["apiVersion"] != konfig.BuiltinPluginApiVersion ||
		strings.HasPrefix(config.Kind, "Helm") ||
		hasUnsafeString(config.Fields)
}

// hasUnsafeString reports whether a value holds a URL, or embedded YAML that exceeds the limits.
// Annotations, labels and literals are exempt, because kustomize only copies them.
func hasUnsafeString(value manifest.Value) bool {
	switch value := value.(type) {
	case string:
		// A generator's file can be written as "key=URL".
		_, afterKey, _ := strings.Cut(value, "=")
		return isRemote(value) || isRemote(afterKey) || exceedsLimits("", value)
	case manifest.List:
		return slices.ContainsFunc(value, hasUnsafeString)
	case manifest.Fields:
		for key, field := range value {
			if key != "annotations" && key != "labels" && key != "literals" && hasUnsafeString(field) {
				return true
			}
		}
	}
	return false
}
