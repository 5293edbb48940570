package auth

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

// readTimeout bounds reading a GitProvider's Secrets from the hub's API server.
const readTimeout = 10 * time.Second

// ProviderRemote is the git.Remote of one GitProvider. It caches the provider's credentials, and the result of their latest check.
type ProviderRemote struct {
	name    types.NamespacedName
	uid     types.UID
	url     git.URL
	options Options
	// changed is called after each check.
	changed func()
	// stop ends the checks.
	stop context.CancelFunc
	// checkNow brings the next check forward.
	checkNow backoff.Nudge

	mu sync.Mutex
	// provider is replaced when its spec changes, and never modified. Comparing pointers therefore tells whether a
	// result is for the current spec.
	provider *v1alpha1.GitProvider
	// credentials is nil until the credentials have been loaded, and while they are missing or malformed.
	credentials *parsedCredentials
	// rateLimit is the last error in which the host asked for a pause. The pause lasts until limitedUntil.
	rateLimit    git.HostError
	limitedUntil time.Time
	status       CheckStatus
	host         hostCache
}

// Name implements git.Remote.
func (r *ProviderRemote) Name() types.NamespacedName { return r.name }

// URL implements git.Remote.
func (r *ProviderRemote) URL() git.URL { return r.url }

// PushesPerMinute implements git.Remote.
func (r *ProviderRemote) PushesPerMinute() int {
	return max(int(r.currentProvider().Spec.Push.MaxPerMinute), 1)
}

// Access implements git.Remote. During a pause that the host has asked for, Access returns the host's error again,
// so that no caller contacts the host.
func (r *ProviderRemote) Access(ctx context.Context, fresh bool) (git.RepoAccess, error) {
	r.mu.Lock()
	credentials := r.credentials
	rateLimit := r.rateLimit
	rateLimit.RetryAfter = time.Until(r.limitedUntil)
	r.mu.Unlock()
	if rateLimit.RetryAfter > 0 {
		return git.RepoAccess{}, &rateLimit
	}
	var err error
	if credentials == nil || fresh {
		credentials, err = r.reload(ctx, credentials)
		if err != nil {
			return git.RepoAccess{}, err
		}
	}
	access := credentials.access
	if credentials.app != nil {
		access.Credentials.Username = githubAppUser
		access.Credentials.Password, err = credentials.app.password(ctx)
	}
	return access, err
}

// reload reads the provider's Secrets again, and caches the result. cached is the earlier result, or nil.
func (r *ProviderRemote) reload(ctx context.Context, cached *parsedCredentials) (*parsedCredentials, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	provider := r.currentProvider()
	loaded, err := r.options.load(ctx, provider, r.url, cached)
	// A Problem means that a Secret is missing or malformed. After any other error, such as an outage of the hub's API
	// server, pushes go on with the cached credentials.
	_, isProblem := errors.AsType[*problem.Problem](err)
	if err != nil && !isProblem && cached != nil {
		return cached, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.provider == provider {
		r.credentials = loaded
	}
	// Check changed credentials at once: they may not work, and a new signing key has to appear in the status.
	if cached != nil && loaded != cached {
		r.checkNow.Send()
	}
	return loaded, err
}

// Report implements git.Remote. A result that contradicts the latest check brings the next check forward.
// A refused push contradicts nothing, because a check does not push.
func (r *ProviderRemote) Report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteFailureLocked(err)
	checkPassed := r.status.Failure == nil
	requestPassed := err == nil
	if checkPassed != requestPassed && !git.AsHostError(err).Rejected {
		r.checkNow.Send()
	}
}

// noteFailureLocked starts the pause that a host asks for, and drops a GitHub App token that the host has denied.
// err may be nil. The caller holds the mutex.
func (r *ProviderRemote) noteFailureLocked(err error) {
	failure := git.AsHostError(err)
	if failure.RetryAfter > 0 {
		r.rateLimit = failure
		r.limitedUntil = time.Now().Add(failure.RetryAfter)
	}
	if failure.Denied && r.credentials != nil && r.credentials.app != nil {
		r.credentials.app.dropToken()
	}
}

func (r *ProviderRemote) currentProvider() *v1alpha1.GitProvider {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.provider
}

// update discards the credentials and the check result, and checks again, if the provider has a new spec or a new
// reconcile request.
func (r *ProviderRemote) update(provider *v1alpha1.GitProvider) {
	r.mu.Lock()
	defer r.mu.Unlock()
	const request = meta.ReconcileRequestAnnotation
	if r.provider.Generation != provider.Generation || r.provider.Annotations[request] != provider.Annotations[request] {
		r.provider = provider.DeepCopy()
		r.credentials = nil
		r.status = CheckStatus{}
		r.checkNow.Send()
	}
}
