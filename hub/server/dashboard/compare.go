package dashboard

import (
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
	diff.ComparisonCounts
	Warnings []string `json:"warnings"`
}

// compareClusters lists the objects that differ between the mirrors of two clusters.
func compareClusters(ctx context.Context, v *userView, p *requestParams) (result clusterComparison, _ error) {
	leftName := p.required("left")
	rightName := p.required("right")
	filter := p.objectFilter()
	paging := p.pageRequest(50, maxDiffs)
	if err := p.validate(); err != nil {
		return result, err
	}
	leftBranches, err := v.fetchWholeCluster(ctx, leftName)
	if err != nil {
		return result, err
	}
	rightBranches, err := v.fetchWholeCluster(ctx, rightName)
	if err != nil {
		return result, err
	}
	err = leftBranches.withReadSlot(ctx, func() error {
		left, err := leftBranches.readMirror(ctx)
		if err != nil {
			return err
		}
		right, err := rightBranches.readMirror(ctx)
		if err != nil {
			return err
		}
		differing, counts, err := diff.Compare(ctx, left, right, filter)
		if err != nil {
			return err
		}
		result.ComparisonCounts = counts
		result.resultPage = paginate(differing, paging, func(d diff.Difference) string { return objectSortKey(d.ObjectRef) })
		for i, d := range result.Items {
			result.Items[i].Diff, err = left.Diff(right, d.Identity())
			if err != nil {
				return err
			}
		}
		return nil
	})
	result.Warnings = slices.Compact(append(leftBranches.allWarnings(), rightBranches.allWarnings()...))
	return result, err
}

// fetchWholeCluster fetches the tips of a cluster's branches. It fails if any branch is unreadable,
// because a comparison would show that branch's objects as missing from the cluster.
func (v *userView) fetchWholeCluster(ctx context.Context, cluster string) (*branchSet, error) {
	set, err := v.fetchBranches(ctx, targetFilter{cluster: cluster})
	if err != nil {
		return nil, err
	}
	for _, b := range set.branches {
		if !b.state.upToDate() && !b.hasCommits() {
			return nil, b.unreadableError()
		}
	}
	if len(set.withCommits()) == 0 {
		return nil, newAPIError(http.StatusNotFound, "nothing of cluster %q is in Git yet", cluster)
	}
	return set, nil
}

// readMirror reads all folders of the set as the mirror of one cluster. It adds a warning for each folder with unreadable files.
func (s *branchSet) readMirror(ctx context.Context) (diff.Mirror, error) {
	mirror := diff.Mirror{Sensitive: s.server.hub.Sensitive}
	err := s.eachFolder(ctx, func(repo git.Dir, f history.MirroredFolder) error {
		contents, err := folder.Read(repo, f.Path)
		if folder.IsUnusable(err) {
			return newAPIError(http.StatusBadGateway, "cannot read the folder of the target %s: %v", f.Target, err)
		}
		if err != nil {
			return err
		}
		if len(contents.Problems()) > 0 {
			s.warnings = append(s.warnings, "leaving out what cannot be read in the folder of the target "+f.Target)
		}
		mirror.Folders = append(mirror.Folders, contents)
		return nil
	})
	return mirror, err
}

// eachFolder calls read for each target's folder, at the tip of the folder's branch. The order is by branch and then by path.
func (s *branchSet) eachFolder(ctx context.Context, read func(repo git.Dir, f history.MirroredFolder) error) error {
	for _, b := range s.withCommits() {
		repo, err := b.cached.reader.Dir(b.tip.Log, b.tip.Tip())
		if err != nil {
			return err
		}
		for _, path := range slices.Sorted(maps.Keys(b.Folders)) {
			if err := ctx.Err(); err != nil {
				return err
			}
			err := read(repo, b.Folders[path])
			if b.tip.IsDamaged() {
				return git.ErrDamaged
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

type objectComparison struct {
	resultPage[diff.Variant]
	// Object is nil if no cluster has an object of that kind and name.
	Object *diff.ObjectRef `json:"object,omitempty"`
	// Hidden is true if the object's values are secret, so that only its keys and labels are compared.
	Hidden       bool     `json:"hidden"`
	VariantCount int      `json:"variantCount"`
	Missing      []string `json:"missing"`
	Warnings     []string `json:"warnings"`
}

// compareObject groups the clusters by their variant of one object, with the most common variant first.
func compareObject(ctx context.Context, v *userView, p *requestParams) (result objectComparison, _ error) {
	pattern := diff.Pattern{Kind: p.required("kind"), Name: p.required("name")}
	namespace := p.text("namespace")
	filter := targetFilter{clusters: p.selector()}
	paging := p.pageRequest(20, 100)
	if err := p.validate(); err != nil {
		return result, err
	}
	set, err := v.fetchBranches(ctx, filter)
	if err != nil {
		return result, err
	}
	comparison := diff.NewFleetComparison(pattern, namespace, v.server.hub.Sensitive)
	err = set.withReadSlot(ctx, func() error {
		return set.eachFolder(ctx, func(repo git.Dir, f history.MirroredFolder) error {
			return comparison.AddFolder(f.Cluster, repo, f.Path)
		})
	})
	if err != nil {
		return result, err
	}
	variants := comparison.Variants()
	result = objectComparison{
		resultPage:   paginate(variants, paging, variantSortKey),
		Object:       comparison.Object,
		Hidden:       comparison.Hidden,
		VariantCount: len(variants),
		Missing:      comparison.Missing(),
		Warnings:     set.allWarnings(),
	}
	for i, variant := range result.Items {
		result.Items[i].Manifest = diff.Truncate(variant.Manifest)
		result.Items[i].Diff = diff.Truncate(diff.Unified(variants[0].Manifest, variant.Manifest))
	}
	if unknown := comparison.Unknown(); len(unknown) > 0 {
		result.Warnings = append(result.Warnings, "the object cannot be read in the folders of "+phrase.List(unknown, ", "))
	}
	return result, nil
}

// variantSortKey sorts variants by their number of clusters, with the highest first, and then by the name of their first cluster.
func variantSortKey(variant diff.Variant) string {
	return fmt.Sprintf("%09d%s", 999_999_999-len(variant.Clusters), variant.Clusters[0])
}
