package diff

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// FleetComparison compares one object across the clusters of a fleet, and groups the clusters by the object's content.
// Call AddFolder for each mirrored folder, and then read the results from Variants, Missing and Unknown.
type FleetComparison struct {
	// Object is the object that is compared. It is nil until a folder has an object that matches the pattern.
	Object *ObjectRef
	// Hidden is true if the object is sensitive in any cluster. Its values are then hidden for all clusters.
	Hidden bool

	pattern   Pattern
	namespace string
	sensitive policy.SensitiveTypes
	// lastFile is the object's path within the last folder that had the object. The next folder is likely to use the
	// same path, and then only that one file has to be read.
	lastFile string
	// manifests holds the object's YAML for each cluster that has the object.
	manifests map[string]string
	// clusters holds every cluster that has been added.
	clusters sets.Set[string]
	// unknown holds the clusters with a folder that may have the object, but cannot be read well enough to tell.
	unknown sets.Set[string]
	// damaged holds each cluster's folders that have unreadable files. They are judged last, when the object is known.
	damaged map[string][]folder.Manifests
}

// Variant is one content that an object has in the fleet.
type Variant struct {
	// Clusters holds the names of the clusters that have this content, sorted.
	Clusters []string `json:"clusters"`
	Manifest string   `json:"manifest"`
	// Diff is the unified diff from the most common variant to this variant.
	Diff string `json:"diff"`
}

// NewFleetComparison returns a FleetComparison of the first object that matches pattern in namespace.
// For a cluster-scoped object, namespace is "".
func NewFleetComparison(pattern Pattern, namespace string, sensitive policy.SensitiveTypes) *FleetComparison {
	return &FleetComparison{
		pattern: pattern, namespace: namespace, sensitive: sensitive,
		manifests: map[string]string{}, clusters: sets.New[string](), unknown: sets.New[string](),
		damaged: map[string][]folder.Manifests{},
	}
}

// AddFolder looks for the object in the folder dir, to which cluster is mirrored. If a cluster has several folders,
// the first that has the object counts.
func (c *FleetComparison) AddFolder(cluster string, repo git.Dir, dir string) error {
	c.clusters.Insert(cluster)
	if c.manifests[cluster] != "" {
		return nil
	}
	object, err := c.findInFolder(cluster, repo, dir)
	if folder.IsUnusable(err) {
		c.unknown.Insert(cluster)
		return nil
	}
	if err != nil {
		return err
	}
	c.Hidden = c.Hidden || object.hidden
	text, err := object.render()
	if object.unknown {
		c.unknown.Insert(cluster)
	} else if object.exists {
		c.manifests[cluster] = text
		c.lastFile = strings.TrimPrefix(object.document.File, dir+"/")
	}
	return err
}

// findInFolder looks the object up in one folder. It sets c.Object if this is the first folder with a matching object.
func (c *FleetComparison) findInFolder(cluster string, repo git.Dir, dir string) (mirroredObject, error) {
	find := func(contents folder.Manifests) mirroredObject {
		return Mirror{Folders: []folder.Manifests{contents}, Sensitive: c.sensitive}.find(c.Object.Identity())
	}
	if c.lastFile != "" {
		contents, own, err := folder.ReadOwnFiles(repo, dir, []string{c.lastFile})
		if err != nil {
			return mirroredObject{}, err
		}
		if own {
			if object := find(contents); object.exists {
				return object, nil
			}
		}
	}
	contents, err := folder.Read(repo, dir)
	if err != nil {
		return mirroredObject{}, err
	}
	if len(contents.Problems()) > 0 {
		c.damaged[cluster] = append(c.damaged[cluster], contents)
	}
	for _, id := range contents.Identities() {
		if c.Object == nil && id.Namespace == c.namespace && c.pattern.Matches(id) {
			c.Object = new(RefOf(id))
		}
	}
	if c.Object == nil {
		return mirroredObject{}, nil
	}
	return find(contents), nil
}

// Variants returns the object's different contents, with the most common first. Their Diff fields are left empty.
func (c *FleetComparison) Variants() []Variant {
	clusters := map[string][]string{}
	for cluster, text := range c.manifests {
		if c.Hidden {
			// This cluster's manifest may be in the clear, if only another cluster has shown that the object is sensitive.
			fields, _ := manifest.Parse([]byte(text))
			text = YAML(HideValues(fields, nil))
		}
		clusters[text] = append(clusters[text], cluster)
	}
	var variants []Variant
	for text, names := range clusters {
		variants = append(variants, Variant{Clusters: slices.Sorted(slices.Values(names)), Manifest: text})
	}
	slices.SortFunc(variants, func(a, b Variant) int {
		return cmp.Or(len(b.Clusters)-len(a.Clusters), cmp.Compare(a.Clusters[0], b.Clusters[0]))
	})
	return variants
}

// Missing returns the clusters that are known not to have the object in any folder, sorted.
func (c *FleetComparison) Missing() []string {
	return sets.List(c.clusters.Difference(sets.KeySet(c.manifests)).Delete(c.Unknown()...))
}

// Unknown returns the clusters that may or may not have the object, because a folder or a file cannot be read, sorted.
func (c *FleetComparison) Unknown() []string {
	unknown := c.unknown.Clone()
	for cluster, folders := range c.damaged {
		if slices.ContainsFunc(folders, c.mayHide) {
			unknown.Insert(cluster)
		}
	}
	return sets.List(unknown.Difference(sets.KeySet(c.manifests)))
}

// mayHide reports whether the object may be in one of a folder's unreadable files: a file mentions the object or is named
// after it. If no cluster has the object in a readable file, its kind is not known exactly, and any unreadable file counts.
func (c *FleetComparison) mayHide(contents folder.Manifests) bool {
	if c.Object == nil || contents.MayDescribe(c.Object.Identity()) {
		return true
	}
	return slices.ContainsFunc(contents.Problems(), func(p document.FileProblem) bool {
		return strings.HasPrefix(path.Base(p.File), c.Object.Name+".")
	})
}
