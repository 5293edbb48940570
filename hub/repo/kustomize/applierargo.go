package kustomize

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// argoOptions are the fields of "kustomize" in an Application's source that affect the build.
type argoOptions struct {
	Namespace                 string            `json:"namespace"`
	NamePrefix                string            `json:"namePrefix"`
	NameSuffix                string            `json:"nameSuffix"`
	Images                    []string          `json:"images"`
	Patches                   []types.Patch     `json:"patches"`
	Components                []string          `json:"components"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents"`
	CommonLabels              map[string]string `json:"commonLabels"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates"`
	CommonAnnotations         map[string]string `json:"commonAnnotations"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst"`
	Replicas                  []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas"`
}

// WhyUnrenderable says why an applier's path has to be rendered by a tool that Tideway does not run, or returns "".
func WhyUnrenderable(repo git.Dir, a *spoke.Applier) string {
	if a.IsFlux() {
		return ""
	}
	chart, _ := repo.File(path.Join(a.Folder.Path, "Chart.yaml"))
	switch {
	case a.Spec["plugin"] != nil:
		return "it uses a plugin"
	case a.Spec["helm"] != nil, !chart.ID.IsZero() && a.Spec["kustomize"] == nil && !isDirectorySource(a.Spec):
		return "it renders a Helm chart"
	default:
		return ""
	}
}

// isDirectorySource reports whether Argo CD reads a source as plain files even if it has a kustomization.
func isDirectorySource(source manifest.Fields) bool {
	// Argo CD drops options that have only their zero values.
	for _, value := range manifest.Get[manifest.Fields](source, "directory") {
		if !isEmpty(value) && value != false {
			return true
		}
	}
	return false
}

// effectiveSpec returns the applier's spec. For Argo CD, that includes the overrides in the files at the applier's path.
func (root *appliedRoot) effectiveSpec(cache *document.ParseCache) (manifest.Fields, error) {
	a := root.applier
	spec := a.Spec
	if a.IsFlux() {
		return spec, nil
	}
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + a.ID.Name + ".yaml"} {
		file := root.lookUp(path.Join(a.Folder.Path, name))
		if file.ID.IsZero() {
			continue
		}
		parsed, err := cache.Read(root.repo, file)
		if err != nil {
			return nil, err
		}
		value, _ := parsed.FirstValue()
		overrides, isMap := value.(manifest.Fields)
		if !isMap {
			continue
		}
		// A merge patch of one map with another cannot fail.
		merged, _ := jsonpatch.MergePatch([]byte(asJSON(spec)), []byte(asJSON(overrides)))
		spec, _ = manifest.Decode(merged)
	}
	return spec, nil
}

// mergeArgoOptions changes the root as Argo CD does with "kustomize edit". It returns why it cannot, or "".
func (root *appliedRoot) mergeArgoOptions(fields manifest.Fields) string {
	var options argoOptions
	if !decodeOptions(fields, &options) {
		return causeMalformed
	}
	if !options.expandVariables(root.applier) {
		return "an option uses a build variable that only Argo CD knows, such as the revision"
	}
	root.Namespace = cmp.Or(options.Namespace, root.Namespace)
	root.NamePrefix = cmp.Or(options.NamePrefix, root.NamePrefix)
	root.NameSuffix = cmp.Or(options.NameSuffix, root.NameSuffix)
	root.Patches = slices.Concat(root.Patches, options.Patches)
	root.addComponents(options.Components, options.IgnoreMissingComponents)
	root.fileImages = root.Images
	root.Images = mergeArgoImages(root.Images, options.Images)
	for _, replica := range options.Replicas {
		root.Replicas = slices.DeleteFunc(slices.Clone(root.Replicas), func(other types.Replica) bool { return other.Name == replica.Name })
		root.Replicas = append(root.Replicas, types.Replica{Name: replica.Name, Count: int64(replica.Count.IntValue())})
	}
	if options.LabelWithoutSelector && len(options.CommonLabels) > 0 {
		root.Labels = append(slices.Clip(root.Labels), types.Label{Pairs: options.CommonLabels, IncludeTemplates: options.LabelIncludeTemplates})
	} else {
		root.CommonLabels = mergedMaps(root.CommonLabels, options.CommonLabels)
	}
	root.CommonAnnotations = mergedMaps(root.CommonAnnotations, options.CommonAnnotations)
	root.shared = commonMetadata{"labels": options.CommonLabels, "annotations": options.CommonAnnotations}
	return ""
}

func mergedMaps(own, added map[string]string) map[string]string {
	if len(added) == 0 {
		return own
	}
	merged := map[string]string{}
	maps.Copy(merged, own)
	maps.Copy(merged, added)
	return merged
}

// expandVariables replaces Argo CD's build variables in the options, and reports whether it knows all of them.
func (o *argoOptions) expandVariables(a *spoke.Applier) (allKnown bool) {
	values := map[string]string{
		"$":                                 "$",
		"ARGOCD_APP_NAME":                   a.ID.Name,
		"ARGOCD_APP_NAMESPACE":              a.DefaultNamespace,
		"ARGOCD_APP_SOURCE_PATH":            manifest.Get[string](a.Spec, "path"),
		"ARGOCD_APP_SOURCE_REPO_URL":        manifest.Get[string](a.Spec, "repoURL"),
		"ARGOCD_APP_SOURCE_TARGET_REVISION": manifest.Get[string](a.Spec, "targetRevision"),
	}
	allKnown = true
	valueOf := func(name string) string {
		value, known := values[name]
		allKnown = allKnown && known
		return value
	}
	for i, image := range o.Images {
		o.Images[i] = os.Expand(image, valueOf)
	}
	for key, value := range o.CommonLabels {
		o.CommonLabels[key] = os.Expand(value, valueOf)
	}
	if o.CommonAnnotationsEnvsubst {
		for key, value := range o.CommonAnnotations {
			o.CommonAnnotations[key] = os.Expand(value, valueOf)
		}
	}
	return allKnown
}

// parseArgoImage reads an entry of an Application's images, which is [name=]newName[:tag][@digest].
func parseArgoImage(text string) types.Image {
	name, replacement, renames := strings.Cut(text, "=")
	if !renames {
		image := parseImage(text)
		return types.Image{Name: image.name, NewTag: image.tag, Digest: image.digest}
	}
	image := parseImage(replacement)
	return types.Image{Name: name, NewName: image.name, NewTag: image.tag, Digest: image.digest}
}

// formatArgoImage is the reverse of parseArgoImage.
func formatArgoImage(image types.Image) string {
	text := image.Name
	if image.NewName != "" {
		text += "=" + image.NewName
	}
	if image.NewTag != "" {
		text += ":" + image.NewTag
	}
	if image.Digest != "" {
		text += "@" + image.Digest
	}
	return text
}

// mergeArgoImages returns a kustomization's images with those of an Application, sorted by name if there are any.
// An entry replaces the entry of the same name, except for the parts that it gives as "*".
func mergeArgoImages(own []types.Image, added []string) []types.Image {
	if len(added) == 0 {
		return own
	}
	byName := map[string]types.Image{}
	for _, image := range own {
		byName[image.Name] = image
	}
	unlessKept := func(value, before string) string {
		if value == "*" {
			return before
		}
		return value
	}
	for _, text := range added {
		image := parseArgoImage(text)
		before := byName[image.Name]
		image.NewName = unlessKept(image.NewName, before.NewName)
		image.NewTag = unlessKept(image.NewTag, before.NewTag)
		image.Digest = unlessKept(image.Digest, before.Digest)
		byName[image.Name] = image
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b types.Image) int { return strings.Compare(a.Name, b.Name) })
}
