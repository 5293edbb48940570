package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/phrase"
)

type clusterComparison struct {
	resultPage[diff.Difference]
	diff.Tally
	Warnings []string `json:"warnings"`
}

func compareClusters(ctx context.Context, v *userView, p *requestParams) (result clusterComparison, _ error) {
	names, filter, paging := [2]string{p.required("left"), p.required("right")}, p.objectFilter(), p.pageRequest(50, maxDiffs)
	if err := p.validate(); err != nil {
		return result, err
	}
	var sides [2]*branchSet
	for i, name := range names {
		s, err := v.fetchBranches(ctx, targetFilter{cluster: name}, 1)
		if err != nil {
			return result, err
		}
		// Half a cluster would show as objects that are missing.
		for _, b := range s.branches {
			if b.err != nil && b.Log.Tip().IsZero() {
				return result, newAPIError(http.StatusBadGateway, "cannot read %s: %v", b.Name, b.err)
			}
		}
		sides[i] = s
		if len(s.histories()) == 0 {
			return result, newAPIError(http.StatusNotFound, "nothing of cluster %q is in Git yet", name)
		}
	}
	err := sides[0].withReadSlot(ctx, func() error {
		var mirrors [2]diff.Mirror
		for i, s := range sides {
			var err error
			mirrors[i], err = s.mirror(ctx)
			if err != nil {
				return err
			}
		}
		differing, tally, err := diff.Compare(ctx, mirrors[0], mirrors[1], filter)
		result.Tally, result.resultPage = tally, paginate(differing, paging, func(d diff.Difference) string { return objectSortKey(d.Ref) })
		for i, d := range result.Items {
			if err == nil {
				result.Items[i].Diff, err = mirrors[0].Diff(mirrors[1], d.Identity())
			}
		}
		return err
	})
	result.Warnings = slices.Compact(append(sides[0].allWarnings(), sides[1].allWarnings()...))
	return result, err
}

// mirror reads all the folders as those of one cluster.
func (s *branchSet) mirror(ctx context.Context) (diff.Mirror, error) {
	m := diff.Mirror{Sensitive: s.view.server.hub.Sensitive}
	err := s.eachFolder(ctx, func(repo git.Dir, f history.Folder) error {
		contents, err := folder.Read(repo, f.Path)
		if folder.IsUnusable(err) {
			return newAPIError(http.StatusBadGateway, "cannot read the folder of the target %s: %v", f.Target, err)
		} else if err == nil && len(contents.Problems()) > 0 {
			s.warnings = append(s.warnings, "leaving out what cannot be read in the folder of the target "+f.Target)
		}
		m.Folders = append(m.Folders, contents)
		return err
	})
	return m, err
}

// eachFolder visits the folders at the tips of their branches, in order.
func (s *branchSet) eachFolder(ctx context.Context, visit func(repo git.Dir, f history.Folder) error) error {
	for _, b := range s.histories() {
		repo, err := b.Reader.Tip(b.Log)
		if err != nil {
			return err
		}
		for _, path := range slices.Sorted(maps.Keys(b.Folders)) {
			if err := cmp.Or(ctx.Err(), visit(repo, b.Folders[path])); err != nil {
				return err
			}
		}
	}
	return nil
}

type objectComparison struct {
	resultPage[diff.Variant]
	// Object is nil if no cluster has one of that name.
	Object *diff.Ref `json:"object,omitempty"`
	// Hidden is true if only its keys and labels are compared.
	Hidden       bool     `json:"hidden"`
	VariantCount int      `json:"variantCount"`
	Missing      []string `json:"missing"`
	Warnings     []string `json:"warnings"`
}

func compareObject(ctx context.Context, v *userView, p *requestParams) (result objectComparison, _ error) {
	census := diff.NewCensus(diff.Pattern{Kind: p.required("kind"), Name: p.required("name")}, p.text("namespace"), v.server.hub.Sensitive)
	c, paging := targetFilter{clusters: p.selector()}, p.pageRequest(20, 100)
	if err := p.validate(); err != nil {
		return result, err
	}
	s, err := v.fetchBranches(ctx, c, 1)
	if err != nil {
		return result, err
	}
	if err := s.withReadSlot(ctx, func() error {
		return s.eachFolder(ctx, func(repo git.Dir, f history.Folder) error { return census.Count(f.Cluster, repo, f.Path) })
	}); err != nil {
		return result, err
	}
	variants := census.Variants()
	result = objectComparison{
		resultPage: paginate(variants, paging, func(v diff.Variant) string {
			return fmt.Sprintf("%09d%s", 999_999_999-len(v.Clusters), v.Clusters[0])
		}),
		Object: census.Object, Hidden: census.Hidden, VariantCount: len(variants), Missing: census.Missing(), Warnings: s.allWarnings(),
	}
	for i, variant := range result.Items {
		result.Items[i].Manifest, result.Items[i].Diff = diff.Cut(variant.Manifest), diff.Cut(diff.Diff(variants[0].Manifest, variant.Manifest))
	}
	if unknown := census.Unknown(); len(unknown) > 0 {
		result.Warnings = append(result.Warnings, "the object cannot be read in the folders of "+phrase.List(unknown, ", "))
	}
	return result, nil
}
