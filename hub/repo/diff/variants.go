package diff

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// Census groups the clusters of a fleet by what they have of one object.
type Census struct {
	// Object is nil until a folder has one that matches.
	Object *Ref
	// Hidden is true if it is sensitive anywhere.
	Hidden bool

	pattern   Pattern
	namespace string
	sensitive policy.SensitiveTypes
	// lastFile is where the last folder had it. The next is likely to have it there too.
	lastFile          string
	manifests         map[string]string
	clusters, unknown sets.Set[string]
}

// Variant is one content of an object.
type Variant struct {
	// Clusters are sorted.
	Clusters []string `json:"clusters"`
	Manifest string   `json:"manifest"`
	// Diff leads to it from the most common variant.
	Diff string `json:"diff"`
}

// NewCensus returns a Census of the first object that matches a pattern in a namespace, which is "" for a cluster-scoped one.
func NewCensus(pattern Pattern, namespace string, sensitive policy.SensitiveTypes) *Census {
	return &Census{pattern: pattern, namespace: namespace, sensitive: sensitive, manifests: map[string]string{}, clusters: sets.New[string](), unknown: sets.New[string]()}
}

// Count looks into one folder of a cluster.
func (c *Census) Count(cluster string, repo git.Dir, dir string) error {
	c.clusters.Insert(cluster)
	if c.manifests[cluster] != "" {
		return nil
	}
	h, err := c.findInFolder(repo, dir)
	if folder.IsUnusable(err) {
		h, err = mirroredObject{unknown: true}, nil
	}
	if err != nil {
		return err
	}
	c.Hidden = c.Hidden || h.hidden
	text, err := h.show()
	if h.unknown {
		c.unknown.Insert(cluster)
	} else if h.exists {
		c.manifests[cluster], c.lastFile = text, strings.TrimPrefix(h.File, dir+"/")
	}
	return err
}

func (c *Census) findInFolder(repo git.Dir, dir string) (mirroredObject, error) {
	find := func(contents folder.Contents) mirroredObject {
		return Mirror{Folders: []folder.Contents{contents}, Sensitive: c.sensitive}.find(c.Object.Identity())
	}
	if c.lastFile != "" {
		if contents, own, err := folder.ReadOwn(repo, dir, []string{c.lastFile}); err != nil {
			return mirroredObject{}, err
		} else if own && find(contents).exists {
			return find(contents), nil
		}
	}
	contents, err := folder.Read(repo, dir)
	if err != nil {
		return mirroredObject{}, err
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

// Variants returns the contents, with the most common first and without their diffs.
func (c *Census) Variants() []Variant {
	clusters := map[string][]string{}
	for cluster, text := range c.manifests {
		if c.Hidden {
			// It may have been counted before it was known to be sensitive.
			fields, _ := manifest.Parse([]byte(text))
			text = YAML(Hide(fields, nil))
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

// Missing returns the clusters whose folders do not have it.
func (c *Census) Missing() []string {
	return sets.List(c.clusters.Difference(sets.KeySet(c.manifests)).Difference(c.unknown))
}

// Unknown returns the clusters of which that cannot be told.
func (c *Census) Unknown() []string { return sets.List(c.unknown.Difference(sets.KeySet(c.manifests))) }
