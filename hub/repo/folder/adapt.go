package folder

import (
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/hub/repo/postbuild"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// adapt returns the document written with the fewest changes that make it describe a live object. b is the build
// that renders the document, or nil. If the document has another API version than the object, and the cluster has not
// been asked for that version yet, conclusive is false: an unchanged result can be trusted, but a changed result cannot.
func (f Folder) adapt(written manifest.Fields, live *LiveObject, b *kustomize.Build) (_ manifest.Adaptation, conclusive bool, _ error) {
	if live.wanted != nil {
		return manifest.Adaptation{Document: live.wanted, Changed: !manifest.Equal(written, live.wanted)}, true, nil
	}
	s := f.substitutionOf(live, b)
	if f.hasIgnoredVariables(written, live) {
		s = substitution{applies: true, onCluster: postbuild.Unreadable()}
	}
	c, conclusive, err := f.comparison(written, live, b, s)
	if err != nil {
		return manifest.Adaptation{}, false, err
	}
	definesVariables := f.definesVariables(live.Identity())
	if definesVariables {
		c.Ignored = append(c.Ignored, f.definitionsAhead(live.Identity(), c)...)
	}
	var adapted manifest.Adaptation
	switch {
	case s.applies:
		adapted = f.blockImpossibleDefinitions(postbuild.Adapt(c).Adaptation, written, live, s)
	case s.literal:
		adapted = manifest.AdaptLiteral(written, c.Live.Fields, c.Live.Facts, c.Ignored)
	default:
		adapted = manifest.Adapt(written, c.Live.Fields, c.Live.Facts, c.Ignored)
	}
	adapted.DependsOnVariables = adapted.DependsOnVariables || definesVariables
	return adapted, conclusive, nil
}

// comparison returns what a document is compared with. The arguments and conclusive are as for adapt.
func (f Folder) comparison(
	written manifest.Fields, live *LiveObject, b *kustomize.Build, s substitution,
) (c postbuild.Comparison, conclusive bool, err error) {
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
	c = postbuild.Comparison{Document: written, Ignored: f.Format.ignoredPaths(live), OnCluster: s.onCluster, InFolder: s.onCluster}
	if f.isIdledByKEDA(live) {
		c.Ignored = append(slices.Clip(c.Ignored), manifest.ReplicasPointer)
	}
	needsValues := s.applies && postbuild.HasTemplate(written)
	substituted := written
	if needsValues {
		c.InFolder = f.inFolder(s.onCluster, 0)
		substituted = c.InFolder.Preview(written).(manifest.Fields)
	}

	stateOf := func(object *spoke.Object) (postbuild.State, error) {
		fields, err := manifest.Parse(object.YAML.Bytes())
		if err != nil {
			return postbuild.State{}, unsupported(errUnparsableManifest)
		}
		f.dropIncidental(substituted, fields)
		b.UseBuildHashes(fields, object.Namespace)
		if !conclusive {
			fields["apiVersion"] = version
		}
		return postbuild.State{Fields: fields, Facts: object.LiveFacts, Record: object.Record}, nil
	}
	c.Live, err = stateOf(object)
	if limit := f.limits[live]; err == nil && limit != nil && limit.Before != nil && (needsValues || f.definesVariables(live.Identity())) {
		c.Before, err = stateOf(limit.Before)
	}
	return c, conclusive, err
}

// variableConflict returns a refusal if the document cannot take a change of a field because of variables.
// Such a field is left as it is, while the document's other fields are still updated.
func (c documentComparison) variableConflict() error {
	switch {
	case len(c.adapted.Blocked) > 0:
		// A field that has a variable itself says more about the cause than a field that is held up by it.
		first := slices.IndexFunc(c.adapted.Blocked, func(blocked manifest.BlockedChange) bool { return len(blocked.Variables) > 0 })
		return blockedRefusal(c.doc, c.adapted.Blocked[max(first, 0)])
	case c.adapted.BlockingVariable != "":
		return refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"in %s, the field with %s cannot give the cluster's value, and is left as it is", c.doc.FileLine, c.adapted.BlockingVariable)
	default:
		return nil
	}
}
