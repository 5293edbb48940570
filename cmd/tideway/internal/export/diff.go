package export

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Comparison is how a folder, on the left, differs from a cluster or another folder.
type Comparison struct {
	Left        string            `json:"left"`
	Right       string            `json:"right"`
	Differences []diff.Difference `json:"differences"`
	// Same counts the objects without a difference. For Unverified of them, the values could not be compared for want of a key.
	Same       int `json:"same"`
	Unverified int `json:"unverified"`
	// Problems are what could not be compared at all.
	Problems []string `json:"problems"`
}

// Differ compares.
type Differ struct {
	Selection
	// Everything has the cluster searched for objects of every type and namespace, and not only for those like the folder's.
	Everything bool
	// Ignored points to fields that make no difference.
	Ignored  []string
	Progress Progress
}

// Cluster compares a folder with a cluster.
func (d Differ) Cluster(ctx context.Context, f Folder, cluster *spoke.Visit) (Comparison, error) {
	c := Comparison{Left: f.String(), Right: cluster.Server, Differences: []diff.Difference{}, Problems: append([]string{}, f.Problems...)}
	objects := f.Selected(d.Selection)
	if err := d.Check(f.String(), objects); err != nil && !d.Everything {
		return c, err
	}
	live, err := ReadLike(ctx, cluster, objects, d.Progress)
	if err == nil && d.Everything {
		err = d.readRest(ctx, cluster, live, slices.ContainsFunc(f.Objects, func(o Object) bool { return o.Sensitive }))
	}
	if err != nil {
		return c, err
	}
	c.Problems = append(c.Problems, slices.Sorted(maps.Values(live.failed))...)

	described, sensitive := sets.New[manifest.Identity](), sets.New[string]()
	for _, o := range f.Objects {
		described.Insert(o.Identity)
		if o.Sensitive {
			sensitive.Insert(o.GroupKind.String())
		}
	}
	for _, o := range objects {
		switch object, known := live.Find(o.Identity); {
		case !known:
		case object == nil:
			c.add(o.Identity, side{o.Fields(), o.Sensitive, o.Locked}, side{})
		case !object.DeleteAsked.IsZero():
			deleted := o.Fields()
			manifest.Get[manifest.Fields](deleted, "metadata")["deletionTimestamp"] = object.DeleteAsked.Format(time.RFC3339)
			c.add(o.Identity, side{fields: o.Fields(), sensitive: o.Sensitive}, side{fields: deleted})
		case o.Locked != nil:
			fields, _ := manifest.Parse(object.YAML)
			c.add(o.Identity, side{d.less(o.Fields()), true, o.Locked}, side{fields: d.less(fields)})
		default:
			fields, _ := o.AsLive(object, d.Ignored)
			c.add(o.Identity, side{fields: o.Fields(), sensitive: o.Sensitive}, side{fields: fields})
		}
	}
	for id, object := range live.objects {
		// A folder has the Namespace objects of its own namespaces only.
		if !described.Has(id) && !object.Generated && d.Selects(id, object.Labels) && (d.Everything || id.GroupKind != spoke.NamespaceType.GroupKind()) {
			fields, _ := manifest.Parse(object.YAML)
			c.add(id, side{}, side{fields: fields, sensitive: sensitive.Has(id.GroupKind.String()) || d.Sensitive.Has(live.types[id.GroupKind].GroupResource())})
		}
	}
	c.sort()
	return c, nil
}

// readRest adds what an export would list. A folder without Secrets is taken to be meant so.
func (d Differ) readRest(ctx context.Context, cluster *spoke.Visit, live Live, withSensitive bool) error {
	routes, err := d.routes(cluster.Catalog())
	if err != nil {
		return err
	}
	var all []listing
	for _, route := range routes {
		if _, known := live.types[route.Type.GroupKind()]; !known {
			live.types[route.Type.GroupKind()] = route.Type
		}
		if withSensitive || !route.Sensitive {
			all = append(all, listingsOf(live.types[route.Type.GroupKind()], route.Scope)...)
		}
	}
	return live.read(ctx, cluster, all, d.Progress)
}

// Folders compares two folders.
func (d Differ) Folders(left, right Folder) (Comparison, error) {
	c := Comparison{
		Left: left.String(), Right: right.String(), Differences: []diff.Difference{},
		Problems: append(append([]string{}, left.Problems...), right.Problems...),
	}
	sides, selected := map[manifest.Identity][2]*Object{}, sets.New[manifest.Identity]()
	for i, f := range []Folder{left, right} {
		for _, o := range f.Objects {
			pair := sides[o.Identity]
			pair[i] = &o
			sides[o.Identity] = pair
			if d.Selects(o.Identity, o.Labels) {
				selected.Insert(o.Identity)
			}
		}
	}
	if err := d.Check(c.Left+" or "+c.Right, slices.Concat(left.Selected(d.Selection), right.Selected(d.Selection))); err != nil {
		return c, err
	}
	sideOf := func(o *Object) side {
		if o == nil {
			return side{}
		}
		return side{d.less(o.Fields()), o.Sensitive, o.Locked}
	}
	for id := range selected {
		c.add(id, sideOf(sides[id][0]), sideOf(sides[id][1]))
	}
	c.sort()
	return c, nil
}

func (d Differ) less(fields manifest.Fields) manifest.Fields {
	manifest.Remove(fields, d.Ignored)
	return fields
}

// side is an object on one side. The zero side lacks it.
type side struct {
	fields    manifest.Fields
	sensitive bool
	locked    error
}

func (c *Comparison) add(id manifest.Identity, left, right side) {
	before, after, locked := left.fields, right.fields, errors.Join(left.locked, right.locked)
	switch {
	case manifest.Equal(before, after):
		c.Same++
		return
	case locked != nil && before != nil && after != nil && !errors.Is(locked, sops.ErrNoKey):
		c.Problems = append(c.Problems, fmt.Sprintf("cannot compare %s: %s", phrase.Line(id.String()), phrase.Line(locked.Error())))
		return
	case locked != nil:
		before, after = diff.Hide(before, nil), diff.Hide(after, nil)
		if manifest.Equal(before, after) {
			c.Same, c.Unverified = c.Same+1, c.Unverified+1
			return
		}
	case left.sensitive || right.sensitive:
		before, after = diff.Hide(before, nil), diff.Hide(after, before)
	}
	c.Differences = append(c.Differences, diff.DifferenceOf(id, diff.YAML(before), diff.YAML(after)))
}

func (c *Comparison) sort() {
	slices.SortFunc(c.Differences, func(a, b diff.Difference) int { return a.Identity().Compare(b.Identity()) })
	slices.Sort(c.Problems)
	c.Problems = slices.Compact(c.Problems)
}
