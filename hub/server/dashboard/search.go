package dashboard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/repo/historyindex"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

// searchTimeout is how long a search of the history runs. After that, it returns a short page with a token to continue.
const searchTimeout = 5 * time.Second

// search returns a page of the feed of the set's branches. The page says what it lacks.
func (s *branchSet) search(ctx context.Context, query history.Query) (page history.Page, _ error) {
	var shallow []*targetBranch
	err := s.readIndexes(ctx, func() (isEnough bool, err error) {
		branches := make([]history.Branch, len(s.branches))
		for i, b := range s.branches {
			branches[i] = b.Branch
		}
		query.Deadline = time.Now().Add(searchTimeout)
		page, err = history.Search(ctx, branches, query)
		names := sets.New(page.Shallow...)
		shallow = slices.DeleteFunc(s.withCommits(), func(b *targetBranch) bool { return b.index.isCurrent && !names.Has(b.Name) })
		return !slices.ContainsFunc(shallow, func(b *targetBranch) bool { return b.index.isGrowing() }), err
	})

	s.addWarnings(&page, shallow)
	return page, err
}

// addWarnings notes on a page what the set's branches lack. shallow has those whose indexes lack commits that the page needs.
func (s *branchSet) addWarnings(page *history.Page, shallow []*targetBranch) {
	var growing, warnings []string
	for _, name := range page.Skipped {
		warnings = append(warnings, name+" has a merge or a commit that is too large for the dashboard: run tideway history in a clone to see its changes")
	}
	for _, b := range shallow {
		switch {
		case b.index.isGrowing():
			growing = append(growing, b.Name)
		case b.index.err != nil:
			warnings = append(warnings, fmt.Sprintf("changes may be missing, because %s is not fully indexed: %v", b.Name, b.index.err))
		default:
			warnings = append(warnings, fmt.Sprintf("%s is indexed for %d days: run tideway history in a clone for earlier changes", b.Name, historyindex.Days))
		}
	}
	if len(growing) > 0 {
		page.Warnings = append(page.Warnings, "changes may be missing, because the hub is still indexing "+phrase.List(growing, ", "))
	}
	page.Warnings = append(page.Warnings, slices.Concat(s.allWarnings(), limitWarnings(warnings))...)
	page.Indexing = len(growing) > 0 || slices.ContainsFunc(shallow, func(b *targetBranch) bool { return b.index.isRetrying }) ||
		slices.ContainsFunc(s.branches, func(b *targetBranch) bool { return b.state.pending })
}

// readIndexes gives each branch its Source, and calls read in a read slot. While the indexes grow, it calls read again
// until read has found enough in them, or the request has waited for fetchWait.
func (s *branchSet) readIndexes(ctx context.Context, read func() (isEnough bool, err error)) error {
	folders, err := s.mirroredFolders(ctx)
	if err != nil {
		return err
	}
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		isBehind := false
		for _, b := range s.branches {
			b.Source = history.NoCommits{}
			if b.hasCommits() {
				b.index = b.cached.indexer.state(folders[b.Name])
				b.Source = b.index.view
			}
			isBehind = isBehind || b.index.isGrowing() && !b.index.isCurrent
		}
		isLast := !time.Now().Before(s.waitUntil)
		if isLast || !isBehind {
			isEnough := false
			err := s.withReadSlot(ctx, func() (err error) {
				isEnough, err = read()
				return err
			})
			// A slow read is not repeated, so that the request ends in time.
			if err != nil || isEnough || !time.Now().Before(s.waitUntil) {
				return err
			}
		}
		if !backoff.Sleep(ctx, min(pause, time.Until(s.waitUntil)), nil) {
			return ctx.Err()
		}
	}
}

// mirroredFolders returns the paths of all folders on each of the set's branches, keyed by the branch's name. They
// include the folders that the user may not read, because all users share one index.
func (s *branchSet) mirroredFolders(ctx context.Context) (map[string]sets.Set[string], error) {
	folders := map[string]sets.Set[string]{}
	for _, b := range s.branches {
		folders[b.Name] = sets.KeySet(b.Folders)
	}
	var targets v1alpha1.GitTargetList
	if err := s.server.hub.Cache.List(ctx, &targets, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	for i := range targets.Items {
		if target := &targets.Items[i]; ownsFolder(target) && folders[branchName(target)] != nil {
			folders[branchName(target)].Insert(policy.Folder(target))
		}
	}
	return folders, nil
}
