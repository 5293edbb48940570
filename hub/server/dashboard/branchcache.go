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
	// A branch is fetched again when one of its targets has pushed, and otherwise after this long.
	freshFor, failureFreshFor = 30 * time.Second, 5 * time.Second
	// fetchWait is how long a reader waits. The fetch goes on without it.
	fetchWait = 10 * time.Second
	idleFor   = 10 * time.Minute
)

var errStillFetching = errors.New("it is still being fetched")

// branchCache keeps the histories that people have looked at lately. Nothing is fetched until someone does.
type branchCache struct {
	ctx       context.Context
	remotes   auth.Options
	sensitive policy.SensitiveTypes

	mu      sync.Mutex
	entries map[branchCacheKey]*cachedBranch
}

// branchCacheKey has the provider, so that nobody is shown what another's credentials have fetched.
type branchCacheKey struct {
	provider   types.UID
	generation int64
	branch     string
}

// cachedBranch is one branch.
type cachedBranch struct {
	ctx     context.Context
	remote  *auth.Remote
	archive *git.Archive
	reader  *history.Reader
	// used belongs to the library's mutex.
	used time.Time

	mu sync.Mutex
	// fetching is nil between fetches, and is closed when one ends.
	fetching chan struct{}
	last     fetchResult
}

// fetchResult is the result of a fetch. After a failure that may pass, log is that of the last success.
type fetchResult struct {
	log   git.Log
	err   error
	depth int
	// began and ended are the fetch's, and pushed has the last commits that the targets were known to have before it.
	began, ended time.Time
	pushed       map[types.UID]string
}

func newBranchCache(ctx context.Context, remotes auth.Options, sensitive policy.SensitiveTypes) *branchCache {
	return &branchCache{ctx: ctx, remotes: remotes, sensitive: sensitive, entries: map[branchCacheKey]*cachedBranch{}}
}

func (l *branchCache) entry(provider *v1alpha1.GitProvider, branch string) (*cachedBranch, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := branchCacheKey{provider: provider.UID, generation: provider.Generation, branch: branch}
	if l.entries[key] == nil {
		host, err := l.remotes.Reader(provider)
		if err != nil {
			return nil, err
		}
		l.entries[key] = &cachedBranch{ctx: l.ctx, remote: host, archive: git.NewArchive(l.remotes.ScratchDir, branch), reader: history.NewReader(l.sensitive)}
	}
	l.entries[key].used = time.Now()
	return l.entries[key], nil
}

func (l *branchCache) evictIdle() {
	for backoff.Sleep(l.ctx, time.Minute, nil) {
		l.mu.Lock()
		maps.DeleteFunc(l.entries, func(_ branchCacheKey, s *cachedBranch) bool { return time.Since(s.used) > idleFor })
		l.mu.Unlock()
	}
}

// read returns a history that has the targets' last commits. With an error, it may return an older one.
func (s *cachedBranch) read(ctx context.Context, targets []*v1alpha1.GitTarget, depth int) (git.Log, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	for asked := time.Now(); ; {
		s.mu.Lock()
		last, fresh := s.last, s.last.serves(targets, depth, asked)
		if !fresh && s.fetching == nil {
			s.fetching = make(chan struct{})
			go s.fetch(last, targets, depth)
		}
		fetching := s.fetching
		s.mu.Unlock()
		// A host that has failed is tried again, but not waited for again.
		if fresh || last.err != nil && !git.AsHostError(last.err).Denied && last.ended.Sub(last.began) > fetchWait {
			return last.log, last.err
		}
		select {
		case <-fetching:
		case <-ctx.Done():
			return last.log, errStillFetching
		}
	}
}

func (f fetchResult) serves(targets []*v1alpha1.GitTarget, depth int, asked time.Time) bool {
	if f.err != nil {
		return time.Since(f.ended) < failureFreshFor
	}
	behind := slices.ContainsFunc(targets, func(t *v1alpha1.GitTarget) bool { return f.pushed[t.UID] != t.Status.LastCommit })
	return f.depth >= depth && (f.began.After(asked) || !behind && time.Since(f.ended) < freshFor)
}

func (s *cachedBranch) fetch(last fetchResult, targets []*v1alpha1.GitTarget, depth int) {
	now := fetchResult{depth: max(depth, last.depth), began: time.Now(), pushed: map[types.UID]string{}}
	maps.Copy(now.pushed, last.pushed)
	for _, target := range targets {
		now.pushed[target.UID] = target.Status.LastCommit
	}
	access, err := s.remote.Access(s.ctx, true)
	if err == nil {
		now.log, err = s.archive.Fetch(s.ctx, access, now.depth)
		s.remote.Report(err)
	}
	// Credentials that are gone, or that the host no longer takes, show nothing.
	if _, withdrawn := errors.AsType[*problem.Problem](err); err != nil && !withdrawn && !git.AsHostError(err).Denied {
		now.log, now.depth = last.log, last.depth
	}
	now.err, now.ended = err, time.Now()

	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.fetching)
	s.last, s.fetching = now, nil
}
