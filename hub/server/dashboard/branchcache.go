package dashboard

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/repo/historyindex"
	"tideway.dev/tideway/internal/backoff"
)

const (
	// evictAfter is how long a branch stays in memory after its last use. Its index stays on disk.
	evictAfter = 10 * time.Minute

	// maxScratchBytes bounds the scratch file of one fetcher: the files of one commit, and the history that was fetched last.
	maxScratchBytes = 2 << 30
)

// branchCache holds the branches that users have looked at recently. A branch is fetched only when a request needs it.
type branchCache struct {
	// ctx lasts as long as the server, so that a fetch can outlive the request that started it.
	ctx     context.Context
	hub     HubResources
	indexes *historyindex.Store
	limits  limits

	// mu guards providers, and the branches of each.
	mu        sync.Mutex
	providers map[providerKey]*cachedProvider
}

// providerKey keeps the GitProviders apart, so that no user sees what another provider's credentials have fetched.
// It includes the generation, so that a changed URL or credential starts a new entry.
type providerKey struct {
	uid        types.UID
	generation int64
}

func keyOf(provider *v1alpha1.GitProvider) providerKey {
	return providerKey{uid: provider.UID, generation: provider.Generation}
}

// cachedProvider is what the branches of one GitProvider share.
type cachedProvider struct {
	// ctx ends when the provider leaves the cache.
	ctx      context.Context
	stop     context.CancelFunc
	remote   *auth.ProviderRemote
	limits   limits
	branches map[string]*cachedBranch

	// listing is held while the refs are listed, and guards listed.
	listing *semaphore.Weighted
	listed  refList
}

// refList is the outcome of listing a repository's refs.
type refList struct {
	began, ended time.Time
	refs         map[string]string
	err          error
}

func newBranchCache(ctx context.Context, hub HubResources, indexes *historyindex.Store) *branchCache {
	return &branchCache{ctx: ctx, hub: hub, indexes: indexes, limits: newLimits(), providers: map[providerKey]*cachedProvider{}}
}

// entry returns the cache entry for a provider's branch, and creates an empty one if there is none.
func (c *branchCache) entry(provider *v1alpha1.GitProvider, branch string) (*cachedBranch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.providers[keyOf(provider)]
	if p == nil {
		remote, err := c.hub.Remotes.ReadOnlyRemote(provider)
		if err != nil {
			return nil, err
		}
		p = &cachedProvider{remote: remote, limits: c.limits.forProvider(), branches: map[string]*cachedBranch{}, listing: semaphore.NewWeighted(1)}
		p.ctx, p.stop = context.WithCancel(c.ctx)
		c.providers[keyOf(provider)] = p
	}
	if p.branches[branch] == nil {
		// The index outlives a generation. It is read only from a tip that the present credentials have fetched.
		index, err := c.indexes.Open(strings.Join([]string{string(provider.UID), provider.Spec.URL, branch}, "\n"))
		if err != nil {
			return nil, err
		}
		fetcher := git.NewHistoryFetcher(c.hub.Remotes.ScratchDir, branch, maxScratchBytes)
		p.branches[branch] = &cachedBranch{
			provider: p, name: branch, fetcher: fetcher, reader: history.NewChangeReader(c.hub.Sensitive), indexer: newIndexer(p, index, fetcher),
		}
	}
	p.branches[branch].lastUsed = time.Now()
	return p.branches[branch], nil
}

// evictIdle runs until the server stops. Once a minute it drops the idle branches, and ends the work for the
// GitProviders that have been changed or deleted.
func (c *branchCache) evictIdle() {
	for backoff.Sleep(c.ctx, time.Minute, nil) {
		c.indexes.RemoveUnused()
		c.mu.Lock()
		maps.DeleteFunc(c.providers, func(key providerKey, p *cachedProvider) bool {
			maps.DeleteFunc(p.branches, func(_ string, b *cachedBranch) bool {
				return time.Since(b.lastUsed) > evictAfter && !b.indexer.isRunning()
			})
			var provider v1alpha1.GitProvider
			err := c.hub.Cache.Get(c.ctx, p.remote.Name(), &provider, client.UnsafeDisableDeepCopy)
			if err == nil && keyOf(&provider) == key && len(p.branches) > 0 {
				return false
			}
			p.stop()
			return true
		})
		c.mu.Unlock()
	}
}

// listRefs returns a list of the repository's refs that was begun after a time. All branches that wait for a list share one.
func (p *cachedProvider) listRefs(after time.Time) refList {
	if err := p.listing.Acquire(p.ctx, 1); err != nil {
		return refList{err: err}
	}
	defer p.listing.Release(1)
	// A host that has failed while this caller waited would only make it wait as long again.
	if p.listed.began.After(after) || p.listed.err != nil && p.listed.ended.After(after) {
		return p.listed
	}
	list := refList{began: time.Now()}
	access, err := p.remote.Access(p.ctx, true)
	if err == nil {
		list.refs, err = access.Refs(p.ctx)
		p.remote.Report(err)
	}
	list.err, list.ended = err, time.Now()
	p.listed = list
	return list
}

// fetch fetches a part of a branch's history. The caller has acquired one of the provider's limits.
func (p *cachedProvider) fetch(ctx context.Context, fetcher *git.HistoryFetcher, from git.ID, depth int) (git.Window, error) {
	access, err := p.remote.Access(ctx, false)
	if err != nil {
		return git.Window{}, err
	}
	window, err := fetcher.Fetch(ctx, access, from, depth)
	if err != nil {
		p.remote.Report(err)
	}
	return window, err
}
