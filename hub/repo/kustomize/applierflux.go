package kustomize

import (
	"cmp"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/spoke/manifest"
)

// fluxOptions are the fields of a Flux Kustomization's spec that affect the build.
type fluxOptions struct {
	TargetNamespace         string         `json:"targetNamespace"`
	NamePrefix              string         `json:"namePrefix"`
	NameSuffix              string         `json:"nameSuffix"`
	Patches                 []types.Patch  `json:"patches"`
	Components              []string       `json:"components"`
	IgnoreMissingComponents bool           `json:"ignoreMissingComponents"`
	Images                  []types.Image  `json:"images"`
	BuildMetadata           []string       `json:"buildMetadata"`
	CommonMetadata          commonMetadata `json:"commonMetadata"`
	// Only the beta versions of the API have these two.
	PatchesStrategicMerge manifest.List `json:"patchesStrategicMerge"`
	PatchesJSON6902       []struct {
		Patch  manifest.List   `json:"patch"`
		Target *types.Selector `json:"target"`
	} `json:"patchesJson6902"`
}

// mergeFluxOptions changes the root as kustomize-controller changes the file. It returns why it cannot, or "".
func (root *appliedRoot) mergeFluxOptions(spec manifest.Fields) string {
	var options fluxOptions
	if !decodeOptions(spec, &options) {
		return causeMalformed
	}
	root.Namespace = cmp.Or(options.TargetNamespace, root.Namespace)
	root.NamePrefix = cmp.Or(options.NamePrefix, root.NamePrefix)
	root.NameSuffix = cmp.Or(options.NameSuffix, root.NameSuffix)
	root.Patches = slices.Concat(root.Patches, options.Patches)
	for _, patch := range options.PatchesStrategicMerge {
		root.PatchesStrategicMerge = append(slices.Clip(root.PatchesStrategicMerge), types.PatchStrategicMerge(asJSON(patch)))
	}
	for _, patch := range options.PatchesJSON6902 {
		root.PatchesJson6902 = append(slices.Clip(root.PatchesJson6902), types.Patch{Patch: asJSON(patch.Patch), Target: patch.Target})
	}
	root.addComponents(options.Components, options.IgnoreMissingComponents)
	root.fileImages = root.Images
	root.Images = mergeFluxImages(root.Images, options.Images)

	switch {
	case len(options.BuildMetadata) > 0:
		root.BuildMetadata = options.BuildMetadata
	case !root.Generated && !root.listsResources && !root.applier.IsBase:
		// Flux sets this so that kustomize does not reject the file as empty, and the objects get the annotation.
		root.BuildMetadata = []string{types.OriginAnnotations}
	}
	maps.DeleteFunc(options.CommonMetadata, func(_ string, entries map[string]string) bool { return len(entries) == 0 })
	root.common = options.CommonMetadata
	root.shared = options.CommonMetadata
	return ""
}

// mergeFluxImages returns a kustomization's images with those of a Flux Kustomization. An entry with the same name
// keeps its newName unless Flux sets one, and keeps its tag and its digest unless Flux sets either.
func mergeFluxImages(own, added []types.Image) []types.Image {
	merged := slices.Clone(own)
	for _, image := range added {
		i := slices.IndexFunc(merged, func(other types.Image) bool { return other.Name == image.Name })
		if i < 0 {
			merged = append(merged, image)
			continue
		}
		merged[i].NewName = cmp.Or(image.NewName, merged[i].NewName)
		if image.NewTag != "" || image.Digest != "" {
			merged[i].NewTag = image.NewTag
			merged[i].Digest = image.Digest
		}
	}
	return merged
}
