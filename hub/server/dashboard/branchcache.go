package dashboard

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

const (
	// freshFor is how long a fetched branch is reused, unless one of its targets pushes sooner.
	freshFor = 30 * time.Second
	// failureFreshFor is how long a failed fetch is reported before the branch is fetched again.
	failureFreshFor = 5 * time.Second
	// fetchWait is how long a request waits for a fetch. After that, the fetch continues in the background.
	fetchWait = 10 * time.Second
	// evictAfter is how long a branch stays in the cache after its last use.
	evictAfter = 10 * time.Minute
)

// branchCache holds the history of the branches that users have looked at recently.
// A branch is fetched only when a request needs it.
type branchCache struct {
	// ctx lasts as long as the server, so that a fetch can outlive the request that started it.
	ctx       context.Context
	remotes   auth.Options
	sensitive policy.SensitiveTypes

	mu      sync.Mutex
	entries map[branchCacheKey]*cachedBranch
}

// branchCacheKey includes the GitProvider, so that no user sees what another provider's credentials have fetched.
// It includes the provider's generation, so that a changed URL or credential starts a new entry.
type branchCacheKey struct {
	provider   types.UID
	generation int64
	branch     string
}

// cachedBranch holds the fetched history of one branch. It runs at most one fetch at a time.
type cachedBranch struct {
	ctx     context.Context
	remote  *auth.ProviderRemote
	fetcher *git.HistoryFetcher
	reader  *history.ChangeReader
	// lastUsed is guarded by the branchCache's mutex.
	lastUsed time.Time

	mu sync.Mutex
	// fetchDone is closed when the running fetch ends. It is nil while no fetch runs.
	fetchDone chan struct{}
	last      fetchResult
}

// fetchResult is the outcome of one fetch.
type fetchResult struct {
	// log is the fetched history. After a failure that may be temporary, it is the history from the last successful fetch.
	log git.Log
	err error
	// depth is the number of commits that were requested for log.
	depth        int
	began, ended time.Time
	// lastCommits holds each target's status.lastCommit as it was known before the fetch began.
	lastCommits map[types.UID]string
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

func newBranchCache(ctx context.Context, remotes auth.Options, sensitive policy.SensitiveTypes) *branchCache {
	return &branchCache{ctx: ctx, remotes: remotes, sensitive: sensitive, entries: map[branchCacheKey]*cachedBranch{}}
}

// entry returns the cache entry for a provider's branch, and creates an empty one if there is none.
func (c *branchCache) entry(provider *v1alpha1.GitProvider, branch string) (*cachedBranch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := branchCacheKey{provider: provider.UID, generation: provider.Generation, branch: branch}
	if c.entries[key] == nil {
		remote, err := c.remotes.ReadOnlyRemote(provider)
		if err != nil {
			return nil, err
		}
		c.entries[key] = &cachedBranch{
			ctx: c.ctx, remote: remote, fetcher: git.NewHistoryFetcher(c.remotes.ScratchDir, branch), reader: history.NewChangeReader(c.sensitive),
		}
	}
	c.entries[key].lastUsed = time.Now()
	return c.entries[key], nil
}

// evictIdle drops the idle branches once a minute, until the server stops.
func (c *branchCache) evictIdle() {
	for backoff.Sleep(c.ctx, time.Minute, nil) {
		c.mu.Lock()
		maps.DeleteFunc(c.entries, func(_ branchCacheKey, b *cachedBranch) bool { return time.Since(b.lastUsed) > evictAfter })
		c.mu.Unlock()
	}
}

// read returns the branch's history to at least the given depth, including each target's last commit. It fetches if necessary.
// If the returned state is not up to date, the history is from an earlier fetch, or is empty.
func (b *cachedBranch) read(ctx context.Context, targets []*v1alpha1.GitTarget, depth int) (git.Log, fetchState) {
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	requestedAt := time.Now()
	for {
		b.mu.Lock()
		last := b.last
		fresh := last.isFresh(targets, depth, requestedAt)
		if !fresh && b.fetchDone == nil {
			b.fetchDone = make(chan struct{})
			go b.fetch(last, targets, depth)
		}
		fetchDone := b.fetchDone
		b.mu.Unlock()
		// A Git host that was slow to fail is tried again in the background, but the request does not wait for it.
		if fresh || last.failedSlowly() {
			return last.log, fetchState{err: last.err}
		}
		select {
		case <-fetchDone:
		case <-ctx.Done():
			return last.log, fetchState{pending: true}
		}
	}
}

// isFresh reports whether the result can answer a request without another fetch.
func (f fetchResult) isFresh(targets []*v1alpha1.GitTarget, depth int, requestedAt time.Time) bool {
	if f.err != nil {
		return time.Since(f.ended) < failureFreshFor
	}
	if f.depth < depth {
		return false
	}
	if f.began.After(requestedAt) {
		// The fetch has seen every commit that was pushed before the request.
		return true
	}
	pushedSince := slices.ContainsFunc(targets, func(t *v1alpha1.GitTarget) bool { return f.lastCommits[t.UID] != t.Status.LastCommit })
	return !pushedSince && time.Since(f.ended) < freshFor
}

// failedSlowly reports whether the fetch took longer to fail than a request waits, for a reason other than rejected credentials.
func (f fetchResult) failedSlowly() bool {
	return f.err != nil && !git.AsHostError(f.err).Denied && f.ended.Sub(f.began) > fetchWait
}

// fetch fetches the branch at least as deep as before, stores the result, and wakes the waiting requests.
func (b *cachedBranch) fetch(last fetchResult, targets []*v1alpha1.GitTarget, depth int) {
	result := fetchResult{depth: max(depth, last.depth), began: time.Now(), lastCommits: map[types.UID]string{}}
	maps.Copy(result.lastCommits, last.lastCommits)
	for _, target := range targets {
		result.lastCommits[target.UID] = target.Status.LastCommit
	}
	repo, err := b.remote.Access(b.ctx, true)
	if err == nil {
		result.log, err = b.fetcher.Fetch(b.ctx, repo, result.depth)
		b.remote.Report(err)
	}
	// After a failure, the earlier history is still shown, but only for as long as the provider may read the repository.
	if err != nil && !lostAccess(err) {
		result.log = last.log
		result.depth = last.depth
	}
	result.err = err
	result.ended = time.Now()

	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.fetchDone)
	b.fetchDone = nil
	b.last = result
}

// lostAccess reports whether a fetch has failed because the provider's credentials are missing or invalid, or the Git host rejects them.
func lostAccess(err error) bool {
	_, badCredentials := errors.AsType[*problem.Problem](err)
	return badCredentials || git.AsHostError(err).Denied
}
