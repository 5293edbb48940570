package folder

import (
	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke/manifest"
)

// adapt returns the document written with the fewest changes that make it describe a live object. b is the build
// that renders the document, or nil. If the document has another API version than the object, and the cluster has not
// been asked for that version yet, conclusive is false: an unchanged result can be trusted, but a changed result cannot.
func (f Folder) adapt(written manifest.Fields, live *LiveObject, b *kustomize.Build) (_ manifest.Adaptation, conclusive bool, _ error) {
	object := live.Object
	version := manifest.Get[string](written, "apiVersion")
	conclusive = version == live.Type.APIVersion()
	if conversion := live.Converted.Load(); !conclusive && conversion != nil && conversion.APIVersion == version {
		conclusive = true
		// If the cluster does not serve the document's version, the document moves to the object's version.
		if conversion.Object != nil {
			object = conversion.Object
		}
	}
	fields, err := manifest.Parse(object.YAML.Bytes())
	if err != nil {
		return manifest.Adaptation{}, false, unsupported(errUnparsableManifest)
	}
	f.dropIncidental(written, fields)
	b.UseBuildHashes(fields, object.Namespace)
	if !conclusive {
		fields["apiVersion"] = version
	}
	return manifest.Adapt(written, fields, object.LiveFacts, f.Format.ignoredPaths(live)), conclusive, nil
}

// variableConflict returns a refusal if the document has a field with a variable, and no value of that variable gives
// the live value. Such a field is left as it is, while the document's other fields are still updated.
func (c documentComparison) variableConflict() error {
	if c.adapted.BlockingVariable == "" {
		return nil
	}
	return refusal(v1alpha1.RenderDoesNotMatchLiveReason,
		"in %s, the field with %s cannot give the cluster's value, and is left as it is", c.doc.FileLine, c.adapted.BlockingVariable)
}
