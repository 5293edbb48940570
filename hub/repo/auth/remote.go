package auth

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

const (
	checkInterval    = 5 * time.Minute
	maxSecretRetry   = 10 * time.Second
	minCheckInterval = 500 * time.Millisecond
	readTimeout      = 10 * time.Second
)

// Status is the result of the latest check.
type Status struct {
	// Checked is false until the provider has been checked as it is now.
	Checked bool
	Failure *problem.Problem
	// Denied is true if the host itself turned the credentials down.
	Denied bool
	// SigningPublicKey is empty unless commits are signed.
	SigningPublicKey string
}

// Remote is a git.Remote for one GitProvider.
type Remote struct {
	name     types.NamespacedName
	uid      types.UID
	url      git.URL
	options  Options
	changed  func()
	stop     context.CancelFunc
	checkNow backoff.Nudge

	mu       sync.Mutex
	provider *v1alpha1.GitProvider
	// credentials is nil until the credentials have been read, and while they cannot be.
	credentials *parsedCredentials
	// rateLimit is the host's last request to wait, which lasts until limitedUntil.
	rateLimit    git.HostError
	limitedUntil time.Time
	status       Status
}

// Name implements git.Remote.
func (r *Remote) Name() types.NamespacedName { return r.name }

// URL implements git.Remote.
func (r *Remote) URL() git.URL { return r.url }

// PushesPerMinute implements git.Remote.
func (r *Remote) PushesPerMinute() int {
	return max(int(r.currentProvider().Spec.Push.MaxPerMinute), 1)
}

// Access implements git.Remote. It fails for as long as the host has asked to be left alone.
func (r *Remote) Access(ctx context.Context, fresh bool) (git.Access, error) {
	r.mu.Lock()
	keys, limit := r.credentials, r.rateLimit
	limit.RetryAfter = time.Until(r.limitedUntil)
	r.mu.Unlock()
	if limit.RetryAfter > 0 {
		return git.Access{}, &limit
	}
	var err error
	if keys == nil || fresh {
		keys, err = r.reload(ctx, keys)
		if err != nil {
			return git.Access{}, err
		}
	}
	access := keys.access
	if keys.app != nil {
		access.Credentials.Username = githubAppUser
		access.Credentials.Password, err = keys.app.password(ctx)
	}
	return access, err
}

func (r *Remote) reload(ctx context.Context, last *parsedCredentials) (*parsedCredentials, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	provider := r.currentProvider()
	keys, err := r.options.load(ctx, provider, r.url, last)
	// An outage of the hub's own API server stops no push.
	if _, definite := errors.AsType[*problem.Problem](err); err != nil && !definite && last != nil {
		return last, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.provider == provider {
		r.credentials = keys
	}
	// New credentials may not work, and a new signing key belongs in the status.
	if last != nil && keys != last {
		r.checkNow.Send()
	}
	return keys, err
}

// Report implements git.Remote. An exchange that contradicts the status brings the next check forward.
func (r *Remote) Report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteFailure(err)
	if healthy := r.status.Failure == nil; healthy != (err == nil) && !git.AsHostError(err).Rejected {
		r.checkNow.Send()
	}
}

// noteFailure takes what a failure says about the next tries.
func (r *Remote) noteFailure(err error) {
	failure := git.AsHostError(err)
	if failure.RetryAfter > 0 {
		r.rateLimit, r.limitedUntil = failure, time.Now().Add(failure.RetryAfter)
	}
	if failure.Denied && r.credentials != nil && r.credentials.app != nil {
		r.credentials.app.dropToken()
	}
}

// Status returns the result of the latest check.
func (r *Remote) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

func (r *Remote) currentProvider() *v1alpha1.GitProvider {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.provider
}

func (r *Remote) update(provider *v1alpha1.GitProvider) {
	r.mu.Lock()
	defer r.mu.Unlock()
	const request = meta.ReconcileRequestAnnotation
	if r.provider.Generation != provider.Generation || r.provider.Annotations[request] != provider.Annotations[request] {
		r.provider, r.credentials, r.status = provider.DeepCopy(), nil, Status{}
		r.checkNow.Send()
	}
}

func (r *Remote) monitor(ctx context.Context) {
	for failures := 0; ; {
		pause := wait.Jitter(checkInterval, 0.1)
		if provider := r.currentProvider(); !provider.Spec.Suspend {
			access, err := r.Access(ctx, true)
			limit := maxSecretRetry
			if err == nil {
				err, limit = access.Check(ctx), backoff.Max
			}
			r.recordCheck(provider, err)
			failures++
			if err == nil {
				failures = 0
			} else {
				pause = max(min(backoff.After(failures), limit), git.AsHostError(err).RetryAfter)
			}
		}
		if !backoff.Sleep(ctx, minCheckInterval, nil) || !backoff.Sleep(ctx, pause-minCheckInterval, r.checkNow) {
			return
		}
	}
}

func (r *Remote) recordCheck(checked *v1alpha1.GitProvider, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteFailure(err)
	if r.provider != checked {
		return
	}
	r.status = Status{Checked: true, Failure: problem.From(err, v1alpha1.ConnectionFailedReason), Denied: git.AsHostError(err).Denied}
	if r.credentials != nil && r.credentials.access.Signer != nil {
		r.status.SigningPublicKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(r.credentials.access.Signer.PublicKey())))
	}
	r.changed()
}
