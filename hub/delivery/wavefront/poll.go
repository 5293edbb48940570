package wavefront

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

// Poller lists the refs of one Wavefront's repositories: each once in an interval, however many clusters follow it.
type Poller struct {
	lifetime  context.Context
	spec      v1alpha1.Poll
	hosts     auth.Options
	namespace string
	// listed is told of each listing, and whether the next pass would see another than before.
	listed func(host string, failed, changed bool)

	mu    sync.Mutex
	polls map[string]*poll
	turns map[string]*semaphore.Weighted
}

type poll struct {
	url    git.URL
	secret v1alpha1.ObjectName
	stop   context.CancelFunc
	// last is nil until there is one.
	last *Listing
}

// NewPoller returns one that runs until ctx ends. The credentials are in namespace.
func NewPoller(ctx context.Context, spec v1alpha1.Poll, hosts auth.Options, namespace string, listed func(host string, failed, changed bool)) *Poller {
	return &Poller{lifetime: ctx, spec: spec, hosts: hosts, namespace: namespace, listed: listed, polls: map[string]*poll{}, turns: map[string]*semaphore.Weighted{}}
}

// Listings returns the last of each repository that has had one.
func (p *Poller) Listings() map[string]Listing {
	p.mu.Lock()
	defer p.mu.Unlock()
	listings := map[string]Listing{}
	for repository, poll := range p.polls {
		if poll.last != nil {
			listings[repository] = *poll.last
		}
	}
	return listings
}

// Follow lists these repositories from now on, and no others.
func (p *Poller) Follow(repositories map[string][]git.URL) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for repository, running := range p.polls {
		if !slices.ContainsFunc(repositories[repository], func(url git.URL) bool { return url.String() == running.url.String() }) ||
			running.secret == "" && p.secretFor(p.best(repositories[repository])) != "" {
			running.stop()
			delete(p.polls, repository)
		}
	}
	for repository, urls := range repositories {
		if p.polls[repository] != nil {
			continue
		}
		ctx, stop := context.WithCancel(p.lifetime)
		url := p.best(urls)
		p.polls[repository] = &poll{url: url, secret: p.secretFor(url), stop: stop}
		p.turns[url.Host()] = cmp.Or(p.turns[url.Host()], semaphore.NewWeighted(int64(max(p.spec.PerHostConcurrency, 1))))
		go p.run(ctx, p.polls[repository], p.turns[url.Host()])
	}
}

// best picks a spelling that has credentials, if one has.
func (p *Poller) best(urls []git.URL) git.URL {
	return urls[max(slices.IndexFunc(urls, func(url git.URL) bool { return p.secretFor(url) != "" }), 0)]
}

// secretFor compares whole segments, and the protocol: a spoke chooses the URL, and must not get another host a credential.
func (p *Poller) secretFor(url git.URL) (name v1alpha1.ObjectName) {
	protocol := func(u git.URL) string { before, _, _ := strings.Cut(u.String(), ":"); return before }
	longest := 0
	for _, c := range p.spec.Credentials {
		prefix, err := git.ParseURL(c.URLPrefix)
		under := strings.TrimSuffix(prefix.Repository(), "/") + "/"
		if err == nil && protocol(prefix) == protocol(url) && strings.HasPrefix(url.Repository()+"/", under) && len(under) > longest {
			name, longest = c.SecretRef.Name, len(under)
		}
	}
	return name
}

func (p *Poller) run(ctx context.Context, poll *poll, turns *semaphore.Weighted) {
	lister := p.hosts.NewLister(poll.url, p.namespace, poll.secret)
	for turns.Acquire(ctx, 1) == nil {
		listing := Listing{Began: time.Now()}
		refs, err := lister.List(ctx)
		turns.Release(1)
		if ctx.Err() != nil {
			return
		} else if listing.Refs = refs; err != nil {
			listing.Failure = phrase.Line(err.Error())
		}
		p.mu.Lock()
		changed := poll.last == nil || poll.last.Failure != listing.Failure || !maps.Equal(poll.last.Refs, refs)
		poll.last = &listing
		p.mu.Unlock()
		p.listed(poll.url.Host(), err != nil, changed)
		backoff.Sleep(ctx, max(p.spec.Interval.Duration(), time.Second, git.AsHostError(err).RetryAfter), nil)
	}
}
