// Package poll lists the refs of the Git repositories that a Wavefront's sources follow. It never clones.
//
// Each repository is listed once in an interval, however many clusters follow it. A credential is sent only to the URLs
// under the prefix that it is configured for.
package poll

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

// minInterval is the shortest pause between two listings of a repository, whatever the spec says.
const minInterval = time.Second

// ListedFunc is called after each attempt to list a repository on a host. changed is true if the refs or the failure
// differ from the attempt before.
type ListedFunc func(host string, failed, changed bool)

// RefPoller lists the repositories of one Wavefront in the background.
type RefPoller struct {
	lifetime    context.Context
	spec        v1alpha1.Poll
	authOptions auth.Options
	// secretNamespace holds the Secrets that spec.Credentials name.
	secretNamespace string
	listed          ListedFunc

	mu sync.Mutex
	// repositories are keyed by git.URL.Repository.
	repositories map[string]*polledRepository
	// hostLimits keep the concurrent requests to each host within spec.PerHostConcurrency.
	hostLimits map[string]*semaphore.Weighted
}

// polledRepository is a repository with a goroutine that lists it.
type polledRepository struct {
	url git.URL
	// secret is empty for anonymous access.
	secret v1alpha1.ObjectName
	stop   context.CancelFunc
	// last is nil until the first attempt has ended. It is guarded by the poller's mutex.
	last *wavefront.PolledRefs
}

// New returns a poller that follows no repository yet. Its goroutines end with ctx.
func New(ctx context.Context, spec v1alpha1.Poll, authOptions auth.Options, secretNamespace string, listed ListedFunc) *RefPoller {
	return &RefPoller{
		lifetime:        ctx,
		spec:            spec,
		authOptions:     authOptions,
		secretNamespace: secretNamespace,
		listed:          listed,
		repositories:    map[string]*polledRepository{},
		hostLimits:      map[string]*semaphore.Weighted{},
	}
}

// Listings returns the last result for each repository. A repository whose first attempt has not ended is left out.
func (p *RefPoller) Listings() map[string]wavefront.PolledRefs {
	p.mu.Lock()
	defer p.mu.Unlock()
	listings := map[string]wavefront.PolledRefs{}
	for name, repository := range p.repositories {
		if repository.last != nil {
			listings[name] = *repository.last
		}
	}
	return listings
}

// Follow makes the poller list exactly the given repositories. Each comes with at least one URL that sources use for it.
func (p *RefPoller) Follow(polled map[string]wavefront.PolledRepository) {
	urlsByRepository := map[string][]git.URL{}
	for name, repository := range polled {
		if len(repository.URLs) > 0 {
			urlsByRepository[name] = repository.URLs
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, repository := range p.repositories {
		if !p.canKeep(repository, urlsByRepository[name]) {
			repository.stop()
			delete(p.repositories, name)
		}
	}
	for name, urls := range urlsByRepository {
		if p.repositories[name] != nil {
			continue
		}
		url := p.chooseURL(urls)
		ctx, stop := context.WithCancel(p.lifetime)
		p.repositories[name] = &polledRepository{url: url, secret: p.secretFor(url), stop: stop}
		if p.hostLimits[url.Host()] == nil {
			p.hostLimits[url.Host()] = semaphore.NewWeighted(int64(max(p.spec.PerHostConcurrency, 1)))
		}
		go p.run(ctx, p.repositories[name], p.hostLimits[url.Host()])
	}
}

// canKeep reports whether a repository can go on being listed by its present URL. That is so while a source still uses
// the URL, unless the URL has no credentials and another URL has.
func (p *RefPoller) canKeep(repository *polledRepository, urls []git.URL) bool {
	if !slices.ContainsFunc(urls, func(url git.URL) bool { return url.String() == repository.url.String() }) {
		return false
	}
	return repository.secret != "" || p.secretFor(p.chooseURL(urls)) == ""
}

// chooseURL returns the first URL that has credentials, or the first URL if none has.
func (p *RefPoller) chooseURL(urls []git.URL) git.URL {
	for _, url := range urls {
		if p.secretFor(url) != "" {
			return url
		}
	}
	return urls[0]
}

// secretFor returns the name of the Secret with the longest URL prefix that matches, or "" if no prefix matches.
//
// The URL comes from a spoke, and so cannot be trusted. The protocol has to be the same, and the prefix has to end at a
// whole path segment, so that no URL can draw a credential to another host or to a neighbouring path.
func (p *RefPoller) secretFor(url git.URL) (secret v1alpha1.ObjectName) {
	longest := 0
	for _, credentials := range p.spec.Credentials {
		prefixURL, err := git.ParseURL(credentials.URLPrefix)
		if err != nil || protocolOf(prefixURL) != protocolOf(url) {
			continue
		}
		prefix := strings.TrimSuffix(prefixURL.Repository(), "/") + "/"
		if strings.HasPrefix(url.Repository()+"/", prefix) && len(prefix) > longest {
			secret = credentials.SecretRef.Name
			longest = len(prefix)
		}
	}
	return secret
}

func protocolOf(url git.URL) string {
	protocol, _, _ := strings.Cut(url.String(), ":")
	return protocol
}

// run lists a repository at each interval until ctx ends. It waits longer if the host asks for that.
func (p *RefPoller) run(ctx context.Context, repository *polledRepository, hostLimit *semaphore.Weighted) {
	lister := p.authOptions.NewRefLister(repository.url, p.secretNamespace, repository.secret)
	for {
		if err := hostLimit.Acquire(ctx, 1); err != nil {
			return
		}
		began := time.Now()
		refs, err := lister.List(ctx)
		hostLimit.Release(1)
		if ctx.Err() != nil {
			return
		}
		listing := wavefront.PolledRefs{Began: began, Took: time.Since(began), Refs: refs}
		if err != nil {
			listing.Failure = phrase.Line(err.Error())
		}

		p.mu.Lock()
		last := repository.last
		repository.last = &listing
		p.mu.Unlock()
		changed := last == nil || last.Failure != listing.Failure || !maps.Equal(last.Refs, refs)
		p.listed(repository.url.Host(), err != nil, changed)
		backoff.Sleep(ctx, max(p.spec.Interval.Duration(), minInterval, git.AsHostError(err).RetryAfter), nil)
	}
}

func (p *RefPoller) Hurry() {}
