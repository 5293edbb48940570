package restore

import "tideway.dev/tideway/spoke/manifest"

// updatePatch returns the JSON merge patch that changes an existing object from current to desired.
// The patch fails if the object is no longer at resourceVersion.
func updatePatch(current, desired manifest.Fields, resourceVersion string) manifest.Fields {
	patch := mergePatch(current, desired)
	metadata, _ := patch["metadata"].(manifest.Fields)
	if metadata == nil {
		metadata = manifest.Fields{}
	}
	// Finalizers are left alone, because only the controller that added a finalizer knows when it may be removed.
	delete(metadata, "finalizers")
	metadata["resourceVersion"] = resourceVersion
	patch["metadata"] = metadata

	// When a workload's strategy changes its type, rollingUpdate has to be removed explicitly. current omits defaults, so
	// the patch would leave the defaulted rollingUpdate in place, and a type such as Recreate forbids that field.
	for _, name := range []string{"strategy", "updateStrategy"} {
		strategy := manifest.Get[manifest.Fields](patch, "spec", name)
		if strategy["type"] != nil && strategy["rollingUpdate"] == nil {
			strategy["rollingUpdate"] = nil
		}
	}
	return patch
}

// mergePatch returns the JSON merge patch from one object to another.
// It is written by hand because the libraries round integers beyond 2^53.
func mergePatch(from, to manifest.Fields) manifest.Fields {
	// A null removes a field. Every field starts out as removed, and the second loop corrects that for the fields that stay.
	patch := manifest.Fields{}
	for key := range from {
		patch[key] = nil
	}
	for key, value := range to {
		before, wasMap := from[key].(manifest.Fields)
		after, isMap := value.(manifest.Fields)
		switch {
		case manifest.Equal(from[key], value):
			delete(patch, key)
		case wasMap && isMap:
			patch[key] = mergePatch(before, after)
		default:
			patch[key] = value
		}
	}
	return patch
}
