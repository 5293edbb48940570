package blueprint

import (
	"cmp"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/flux"
	"tideway.dev/tideway/spoke/manifest"
)

// foreignPin is a commit or a digest that a Wavefront or a person has put into a source's ref. The zero value is no pin.
type foreignPin struct {
	commit      string
	byWavefront bool
	// pinnedRef is what the source followed when a Wavefront last wrote its pin, or "" if that is not recorded.
	pinnedRef string
}

// earlierPin is a foreign pin that a source had when the Blueprint gave the source another URL or ref.
type earlierPin struct {
	Commit string `json:"commit"`
	// Followed is what the source followed before, as followedRef returns it.
	Followed string `json:"followed"`
}

// layerTrial is the attempt to apply a new or changed layer from a source with a foreign pin.
type layerTrial struct {
	// Inputs is a digest of the revision, the layer and the reconcile request.
	Inputs string `json:"inputs,omitempty"`
	// FilesMissing is true once Flux has reported that the revision lacks the layer's files.
	FilesMissing bool `json:"filesMissing,omitempty"`
}

// foreignPinOf returns the foreign pin of a source on the spoke, which may be nil. A source has none if the Blueprint puts a
// commit or a digest there itself.
func (d *DesiredPlatform) foreignPinOf(source v1alpha1.BlueprintSource, live *unstructured.Unstructured) foreignPin {
	if live == nil || sourceref.IsFixed(source.Ref) || d.expectedCommit(source) != "" {
		return foreignPin{}
	}
	field := "commit"
	if sourceKind(source) == ociKind {
		field = "digest"
	}
	// The hub writes the URL, so a commit that has no other manager is left over from an earlier spec.
	ours := manifest.Managers(live.Object, "spec", "url")
	others := slices.DeleteFunc(manifest.Managers(live.Object, "spec", "ref", field), func(manager string) bool {
		return slices.Contains(ours, manager)
	})
	if len(others) == 0 {
		return foreignPin{}
	}
	return foreignPin{
		commit:      manifest.Get[string](live.Object, "spec", "ref", field),
		byWavefront: slices.Equal(others, []string{v1alpha1.PinManager}),
		pinnedRef:   live.GetAnnotations()[v1alpha1.PinnedRefAnnotation],
	}
}

// expectedCommit returns the commit or the digest at which the Blueprint's revision has a source, or "".
func (d *DesiredPlatform) expectedCommit(source v1alpha1.BlueprintSource) string {
	resolved := d.resolvedFor(source)
	return cmp.Or(resolved.Commit, resolved.Digest)
}

// followedRef names a repository and a ref as the annotation v1alpha1.PinnedRefAnnotation does.
func followedRef(url string, ref v1alpha1.SourceRef) string {
	if strings.HasPrefix(url, "oci://") {
		url = strings.TrimSuffix(url, "/")
		if ref.SemVer != "" {
			return url + " semver:" + ref.SemVer
		}
		return url + " tag:" + cmp.Or(ref.Tag, "latest")
	}
	if parsed, err := git.ParseURL(url); err == nil {
		url = parsed.Repository()
	}
	return url + " " + sourceref.FullName(ref)
}

// followedOnSpoke is followedRef for a source on the spoke.
func followedOnSpoke(live *unstructured.Unstructured) string {
	field := func(name string) string { return manifest.Get[string](live.Object, "spec", "ref", name) }
	ref := v1alpha1.SourceRef{Branch: field("branch"), Tag: field("tag"), SemVer: field("semver"), Name: field("name")}
	return followedRef(manifest.Get[string](live.Object, "spec", "url"), ref)
}

// isOutdated reports whether a pin is still from another repository or ref than the followed one. earlier is the marker's
// record for the source, which decides for a person's pin and for a Wavefront's pin without the annotation.
func (p foreignPin) isOutdated(followed string, earlier earlierPin) bool {
	if p.byWavefront && p.pinnedRef != "" {
		return p.pinnedRef != followed
	}
	return p.commit != "" && p.commit == earlier.Commit && earlier.Followed != followed
}

// mover says who has to move the pin, for a message.
func (p foreignPin) mover() string {
	if p.byWavefront {
		return "the Wavefront"
	}
	return "whoever has pinned the source"
}

// recordEarlierPins notes the foreign pin of each source that is about to follow another repository or ref.
func (d *DesiredPlatform) recordEarlierPins(marker *platformMarker, claimed claimedObjects) {
	for _, source := range d.spec.Sources {
		live := claimed.sources[source.Name].Live()
		pin := d.foreignPinOf(source, live)
		if pin.commit == "" || pin.commit == marker.EarlierPins[source.Name].Commit {
			continue
		}
		if followed := followedOnSpoke(live); followed != followedRef(source.URL, source.Ref) {
			setEntry(&marker.EarlierPins, source.Name, earlierPin{Commit: pin.commit, Followed: followed})
		}
	}
}

// runningVersion names the sources with which all layers were last Ready. Outside an upgrade, a source whose pin is not
// known to be from its ref is named by the pin.
func (d *DesiredPlatform) runningVersion(marker *platformMarker, claimed claimedObjects) string {
	records := slices.Clone(marker.Applied)
	if marker.Target != nil {
		return describeSources(records)
	}
	for _, source := range d.spec.Sources {
		pin := d.foreignPinOf(source, claimed.sources[source.Name].Live())
		i := slices.IndexFunc(records, func(record sourceRecord) bool { return record.Name == source.Name })
		if i < 0 || pin.commit == "" {
			continue
		}
		if !pin.byWavefront || pin.isOutdated(followedRef(records[i].URL, records[i].Ref), earlierPin{}) {
			records[i].Ref = v1alpha1.SourceRef{Commit: pin.commit}
		}
	}
	return describeSources(records)
}

// lacksFiles reports whether Flux has never applied a layer's current spec, because the source lacks the layer's folder or
// a file that the layer refers to. live may be nil.
func lacksFiles(live *kustomizev1.Kustomization) bool {
	if live == nil || live.Status.ObservedGeneration == live.Generation {
		return false
	}
	ready := flux.Ready(live.Status.Conditions, live.Generation)
	beforeApplying := ready.Reason == meta.ArtifactFailedReason || ready.Reason == meta.BuildFailedReason
	return flux.Failed(ready) && beforeApplying && strings.Contains(ready.Message, "no such file or directory")
}

// nextTrial returns the trial of a layer whose source has a foreign pin, and whether the layer has to stay suspended.
// changed is true if the layer is about to be written.
//
// Flux does not say at which revision it has missed the files. So a layer that lacks them is always suspended first, and a new
// trial begins with a new generation, to which no earlier failure applies.
func nextTrial(trial layerTrial, inputs string, live *kustomizev1.Kustomization, changed bool) (_ layerTrial, hold bool) {
	trial.FilesMissing = trial.FilesMissing || lacksFiles(live)
	switch {
	case trial.FilesMissing && live != nil && (trial.Inputs == inputs || !live.Spec.Suspend):
		return trial, true
	case changed || trial.FilesMissing:
		return layerTrial{Inputs: inputs}, false
	default:
		return trial, false
	}
}
