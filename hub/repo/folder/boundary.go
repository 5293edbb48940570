package folder

import (
	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// respectOutsiders refuses a change to a document that kustomizations outside the folder take as well, unless there is
// only one, and it passes the object on as it is. Otherwise the cluster's state is theirs as much as the document's.
func (p *planBuilder) respectOutsiders(s *pendingEdit) error {
	d, ix := s.doc, p.Index
	if d == nil || d.build == nil && d.marked {
		return nil
	}
	if len(ix.own) == 0 {
		if _, _, err := ix.graph.Update(p.Repo, &ix.reader); err != nil {
			return err
		}
	}
	used, source := d.File, d.Identity
	if d.build != nil {
		used, source = d.build.Root.Dir(), d.rendered.Source
	}
	users := ix.graph.RootsUsing(used)
	switch {
	case len(users) == 0 || d.build == nil && ix.hiddenInside(users[0].File):
		return nil
	case len(users) > 1:
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s is shared with %s and %s", d.File, users[0].Dir(), users[1].Dir())
	case d.build == nil && d.alone && s.Operation == spoke.Delete:
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s needs %s, and is outside the target's path", users[0].File, d.File)
	}
	outer, err := ix.render(p.Repo, users[0].File)
	if err != nil {
		return err
	}
	inner, _, err := p.read(d)
	if err != nil {
		return err
	}
	for _, o := range outer.Objects {
		if o.File == d.File && o.Source == source && (o.Name != d.Name || manifest.Adapt(inner, o.Fields(), manifest.Facts{}, nil).Changed) {
			return refusal(v1alpha1.WriteBoundaryRefusedReason, "%s alters what %s describes: point the target at %s", users[0].File, d.File, users[0].Dir())
		}
	}
	return nil
}

// hiddenInside reports whether a file is in the folder, and is meant to be disregarded.
func (ix *Index) hiddenInside(name string) bool {
	_, inside := ix.inside(name)
	return inside && !ix.visible(name)
}
