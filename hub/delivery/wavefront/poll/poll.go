// Package poll lists the refs of the Git and OCI repositories that a Wavefront's sources follow. It never clones or pulls.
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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

// minInterval is the shortest pause between two listings of a repository, whatever the spec says.
const minInterval = time.Second

// ListedFunc is called after each attempt to list a repository on a host. changed is true if the refs or the failure
// differ from the attempt before, or if Hurry has asked for the attempt.
type ListedFunc func(host string, failed, changed bool)

// refLister returns the commit or the digest of each ref of one repository.
type refLister interface {
	List(ctx context.Context) (map[string]string, error)
}

// RefPoller lists the repositories of one Wavefront in the background.
type RefPoller struct {
	lifetime    context.Context
	spec        v1alpha1.Poll
	authOptions auth.Options
	// secretNamespace holds the Secrets that spec.Credentials name.
	secretNamespace string
	listed          ListedFunc

	mu sync.Mutex
	// repositories are keyed by git.URL.Repository, or by the oci:// URL.
	repositories map[string]*polledRepository
	// hostLimits keep the concurrent requests to each host within spec.PerHostConcurrency.
	hostLimits map[string]*semaphore.Weighted
}

// polledRepository is a repository with a goroutine that lists it.
type polledRepository struct {
	// url is set for a Git repository, and oci for an OCI repository.
	url git.URL
	oci ociTarget
	// secret is empty for anonymous access.
	secret v1alpha1.ObjectName
	stop   context.CancelFunc
	hurry  backoff.Nudge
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

// Follow makes the poller list exactly the given repositories. A Git repository comes with at least one URL.
func (p *RefPoller) Follow(wanted map[string]wavefront.PolledRepository) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, repository := range p.repositories {
		if !p.canKeep(repository, wanted[name]) {
			repository.stop()
			delete(p.repositories, name)
		}
	}
	for name, want := range wanted {
		if p.repositories[name] == nil {
			p.repositories[name] = p.start(want)
		}
	}
}

// Hurry has every repository listed again as soon as minInterval and its host allow. That listing is reported as changed.
func (p *RefPoller) Hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, repository := range p.repositories {
		repository.hurry.Send()
	}
}

// start starts to list a repository. The caller holds p.mu.
func (p *RefPoller) start(want wavefront.PolledRepository) *polledRepository {
	ctx, stop := context.WithCancel(p.lifetime)
	repository := &polledRepository{stop: stop, hurry: backoff.NewNudge()}
	var (
		host   string
		lister refLister
	)
	if want.OCI != "" {
		repository.oci, repository.secret = ociTargetOf(want), p.secretForOCI(want.OCI)
		host = sourceref.Host(want.OCI)
		secret := client.ObjectKey{Namespace: p.secretNamespace, Name: string(repository.secret)}
		lister = ociLister{ociTarget: repository.oci, secrets: p.authOptions.Secrets.Reader, secret: secret}
	} else {
		repository.url = p.chooseURL(want.URLs)
		repository.secret = p.secretFor(repository.url)
		host = repository.url.Host()
		lister = p.authOptions.NewRefLister(repository.url, p.secretNamespace, repository.secret)
	}
	if p.hostLimits[host] == nil {
		p.hostLimits[host] = semaphore.NewWeighted(int64(max(p.spec.PerHostConcurrency, 1)))
	}
	go p.run(ctx, repository, lister, host, p.hostLimits[host])
	return repository
}

// canKeep reports whether a repository can go on being listed as it is. For Git that is so while a source still uses the
// present URL, unless that URL has no credentials and another URL has.
func (p *RefPoller) canKeep(repository *polledRepository, want wavefront.PolledRepository) bool {
	if repository.oci.url != "" {
		return repository.oci.equal(ociTargetOf(want))
	}
	if !slices.ContainsFunc(want.URLs, func(url git.URL) bool { return url.String() == repository.url.String() }) {
		return false
	}
	return repository.secret != "" || p.secretFor(p.chooseURL(want.URLs)) == ""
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
func (p *RefPoller) run(ctx context.Context, repository *polledRepository, lister refLister, host string, hostLimit *semaphore.Weighted) {
	hurried := false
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
		changed := hurried || last == nil || last.Failure != listing.Failure || !maps.Equal(last.Refs, refs)
		p.listed(host, err != nil, changed)

		leastPause := max(minInterval, git.AsHostError(err).RetryAfter)
		backoff.Sleep(ctx, leastPause, nil)
		hurried = waitForTurn(ctx, p.spec.Interval.Duration()-leastPause, repository.hurry)
	}
}

// waitForTurn waits for the rest of an interval, and reports whether Hurry has asked for the next listing.
func waitForTurn(ctx context.Context, rest time.Duration, hurry backoff.Nudge) (hurried bool) {
	select {
	case <-hurry:
		return true
	case <-time.After(rest):
	case <-ctx.Done():
	}
	// A request that is left in the channel is answered by the listing after the next.
	return false
}
