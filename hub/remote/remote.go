package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

const (
	checkInterval    = 5 * time.Minute
	secretInterval   = 10 * time.Second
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
}

// Remote is a git.Remote for one GitProvider.
type Remote struct {
	name     types.NamespacedName
	uid      types.UID
	url      git.URL
	reader   client.Reader
	changed  func()
	stop     context.CancelFunc
	checkNow backoff.Nudge

	mu          sync.Mutex
	provider    *v1alpha1.GitProvider
	credentials *git.Credentials
	status      Status
}

// Name implements git.Remote.
func (r *Remote) Name() types.NamespacedName { return r.name }

// URL implements git.Remote.
func (r *Remote) URL() git.URL { return r.url }

// PushesPerMinute implements git.Remote.
func (r *Remote) PushesPerMinute() int { return max(int(r.current().Spec.Push.MaxPerMinute), 1) }

// Access implements git.Remote.
func (r *Remote) Access(ctx context.Context, fresh bool) (git.Access, error) {
	r.mu.Lock()
	provider, last := r.provider, r.credentials
	r.mu.Unlock()
	if last != nil && !fresh {
		return git.Access{URL: r.url, Credentials: *last}, nil
	}

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	credentials, err := readCredentials(ctx, r.reader, provider)
	// An outage of the hub's own API server stops no push.
	if _, definite := errors.AsType[*problem.Problem](err); err != nil && !definite && last != nil {
		return git.Access{URL: r.url, Credentials: *last}, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.credentials = nil; err == nil && r.provider == provider {
		r.credentials = &credentials
	}
	return git.Access{URL: r.url, Credentials: credentials}, err
}

// Report implements git.Remote. An exchange that contradicts the status brings the next check forward.
func (r *Remote) Report(err error) {
	if healthy := r.Status().Failure == nil; healthy != (err == nil) && git.AsHostError(err).RetryAfter == 0 {
		r.checkNow.Send()
	}
}

// Status returns the result of the latest check.
func (r *Remote) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

func (r *Remote) current() *v1alpha1.GitProvider {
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
		if provider := r.current(); !provider.Spec.Suspend {
			access, err := r.Access(ctx, true)
			limit := secretInterval
			if err == nil {
				err, limit = access.Check(ctx), backoff.Max
			}
			r.record(provider, err)
			if failures++; err == nil {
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

func (r *Remote) record(checked *v1alpha1.GitProvider, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.provider == checked {
		r.status = Status{Checked: true, Failure: problem.From(err, v1alpha1.ConnectionFailedReason), Denied: git.AsHostError(err).Denied}
		r.changed()
	}
}
