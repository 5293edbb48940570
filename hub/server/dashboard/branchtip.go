package dashboard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/repo/historyindex"
	"tideway.dev/tideway/internal/problem"
)

const (
	// freshFor is how long a fetched branch is reused, unless one of its targets pushes sooner.
	freshFor = 30 * time.Second
	// failureFreshFor is how long a failed fetch is reported before the branch is fetched again.
	failureFreshFor = 5 * time.Second
	// fetchWait is how long a request waits for a fetch. After that, the fetch continues in the background.
	fetchWait = 10 * time.Second
)

// cachedBranch holds the tip of one branch, and the branch's index. It runs at most one fetch of the tip at a time.
type cachedBranch struct {
	provider *cachedProvider
	name     string
	fetcher  *git.HistoryFetcher
	reader   *history.ChangeReader
	indexer  *indexer
	// lastUsed is guarded by the branchCache's mutex.
	lastUsed time.Time

	mu sync.Mutex
	// fetchDone is closed when the running fetch ends. It is nil while no fetch runs.
	fetchDone chan struct{}
	last      fetchResult
}

// fetchResult is the outcome of one fetch.
type fetchResult struct {
	// tip has the latest commits. After a failure that may be temporary, it is that of the last successful fetch.
	tip          git.Window
	err          error
	began, ended time.Time
	// progress holds progressOf each target, as it was known before the fetch began.
	progress map[types.UID]string
}

// fetchState says whether a history is up to date, and if not, why.
type fetchState struct {
	// pending is true if the request has stopped waiting for a fetch that is still running.
	pending bool
	// err is why the branch could not be fetched.
	err error
}

func (s fetchState) upToDate() bool { return !s.pending && s.err == nil }

// cause tells the user why a history is not up to date. It must not be called for a history that is.
func (s fetchState) cause() string {
	if s.pending {
		return "it is still being fetched"
	}
	return s.err.Error()
}

// read returns the tip of the branch, which includes each target's last commit. It fetches if necessary.
// If the returned state is not up to date, the tip is from an earlier fetch, or is empty.
func (b *cachedBranch) read(ctx context.Context, targets []*v1alpha1.GitTarget) (git.Window, fetchState) {
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	requestedAt := time.Now()
	for {
		b.mu.Lock()
		last := b.last
		fresh := last.isFresh(targets, requestedAt)
		if !fresh && b.fetchDone == nil {
			b.fetchDone = make(chan struct{})
			go b.fetch(last, targets)
		}
		fetchDone := b.fetchDone
		b.mu.Unlock()
		// A Git host that was slow to fail is tried again in the background, but the request does not wait for it.
		if fresh || last.failedSlowly() {
			return last.tip, fetchState{err: last.err}
		}
		select {
		case <-fetchDone:
		case <-ctx.Done():
			return last.tip, fetchState{pending: true}
		}
	}
}

// isFresh reports whether the result can answer a request without another fetch.
func (f fetchResult) isFresh(targets []*v1alpha1.GitTarget, requestedAt time.Time) bool {
	if f.err != nil {
		return time.Since(f.ended) < failureFreshFor
	}
	if f.tip.IsDamaged() {
		return false
	}
	if f.began.After(requestedAt) {
		// The fetch has seen every commit that was pushed before the request.
		return true
	}
	pushedSince := slices.ContainsFunc(targets, func(t *v1alpha1.GitTarget) bool { return f.progress[t.UID] != progressOf(t) })
	return !pushedSince && time.Since(f.ended) < freshFor
}

// progressOf returns a text that changes when a target pushes a commit, and when one of its pull requests is merged.
func progressOf(target *v1alpha1.GitTarget) string {
	return target.Status.LastCommit + "/" + strconv.Itoa(len(target.Status.OpenPullRequests()))
}

// failedSlowly reports whether the fetch took longer to fail than a request waits, for a reason other than rejected credentials.
func (f fetchResult) failedSlowly() bool {
	return f.err != nil && !git.AsHostError(f.err).Denied && f.ended.Sub(f.began) > fetchWait
}

// fetch fetches the tip of the branch, stores the result, and wakes the waiting requests.
func (b *cachedBranch) fetch(last fetchResult, targets []*v1alpha1.GitTarget) {
	result := fetchResult{began: time.Now(), progress: map[types.UID]string{}}
	maps.Copy(result.progress, last.progress)
	for _, target := range targets {
		result.progress[target.UID] = progressOf(target)
	}
	var err error
	result.tip, err = b.fetchTip(last.tip, result.began)
	// After a failure, the earlier history is still shown, but only for as long as the provider may read the repository.
	if err != nil && !lostAccess(err) {
		result.tip = last.tip
	}
	result.err = err
	result.ended = time.Now()

	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.fetchDone)
	b.fetchDone = nil
	b.last = result
	b.indexer.setTip(result.tip.Tip())
}

// fetchTip returns the tip that the branch has had after a time. It is the zero Window if the branch is missing.
func (b *cachedBranch) fetchTip(last git.Window, after time.Time) (git.Window, error) {
	list := b.provider.listRefs(after)
	tip := plumbing.NewHash(list.refs[plumbing.NewBranchReferenceName(b.name).String()])
	if list.err != nil || tip.IsZero() {
		return git.Window{}, list.err
	}
	if tip == last.Tip() && !last.IsDamaged() {
		return last, nil
	}
	var window git.Window
	ctx := b.provider.ctx
	err := b.provider.limits.fetches.run(ctx, func() (err error) {
		// At this depth, the index usually needs no fetch of its own.
		window, err = b.provider.fetch(ctx, b.fetcher, tip, historyindex.FirstDepth)
		if errors.Is(err, git.ErrWindowTooLarge) {
			window, err = b.provider.fetch(ctx, b.fetcher, tip, 1)
		}
		return err
	})
	return window, err
}

// lostAccess reports whether a fetch has failed because the provider's credentials are missing or invalid, or the Git host rejects them.
func lostAccess(err error) bool {
	_, badCredentials := errors.AsType[*problem.Problem](err)
	return badCredentials || git.AsHostError(err).Denied
}

// withCommit fetches a commit of the branch together with its parents, and calls read. It uses a fork of the tip's
// fetcher, so that it neither delays the fetch of a new tip nor leaves anything in the scratch space.
func (b *cachedBranch) withCommit(ctx context.Context, id git.ID, read func(git.Window) error) error {
	return b.provider.limits.diffs.run(ctx, func() error {
		fork, err := b.fetcher.Fork(ctx)
		if err != nil {
			return err
		}
		defer fork.Close()
		window, err := b.provider.fetch(ctx, fork.HistoryFetcher, id, 2)
		if err != nil {
			return cmp.Or(ctx.Err(), newAPIError(http.StatusBadGateway, "cannot read the commit from branch %s: %v", b.name, err))
		}
		return read(window)
	})
}
