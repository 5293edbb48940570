package auth

import (
	"context"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

const (
	// checkInterval is the pause after a check that has passed.
	checkInterval = 5 * time.Minute
	// minCheckInterval is the shortest pause between two checks, however often the next check is brought forward.
	minCheckInterval = 500 * time.Millisecond
	// maxSecretRetry is the longest backoff while the credentials cannot be loaded. Secrets are not watched, so this is
	// how long it can take to notice a corrected Secret.
	maxSecretRetry = 10 * time.Second
)

// CheckStatus is the result of the latest check of a GitProvider's credentials.
type CheckStatus struct {
	// Checked is false until the provider's current spec and reconcile request have been checked.
	Checked bool
	// Failure is nil unless the check has failed.
	Failure *problem.Problem
	// Denied is true if the check has failed because the host does not accept the credentials.
	Denied bool
	// SigningPublicKey is in authorized_keys format. It is empty unless commits are signed.
	SigningPublicKey string
}

// Status returns the result of the latest check.
func (r *ProviderRemote) Status() CheckStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// runChecks checks the credentials again and again, except while the provider is suspended, until ctx ends.
func (r *ProviderRemote) runChecks(ctx context.Context) {
	failures := 0
	for ctx.Err() == nil {
		pause := wait.Jitter(checkInterval, 0.1)
		if provider := r.currentProvider(); !provider.Spec.Suspend {
			loaded, err := r.check(ctx)
			r.recordCheck(provider, err)
			if err == nil {
				failures = 0
			} else {
				failures++
				pause = retryPause(failures, loaded, err)
			}
		}
		// Only the second part of the pause can be cut short.
		backoff.Sleep(ctx, minCheckInterval, nil)
		backoff.Sleep(ctx, pause-minCheckInterval, r.checkNow)
	}
}

// check loads the credentials and shows them to the host. loaded is false if the first of these steps has failed.
func (r *ProviderRemote) check(ctx context.Context) (loaded bool, _ error) {
	access, err := r.Access(ctx, true)
	if err != nil {
		return false, err
	}
	return true, access.Check(ctx)
}

// retryPause returns the pause after a number of failed checks in a row. It is never shorter than the host has asked for.
func retryPause(failures int, credentialsLoaded bool, err error) time.Duration {
	pause := backoff.After(failures)
	if !credentialsLoaded {
		pause = min(pause, maxSecretRetry)
	}
	return max(pause, git.AsHostError(err).RetryAfter)
}

// recordCheck stores the result of a check, unless the provider has changed while the check was running.
func (r *ProviderRemote) recordCheck(checked *v1alpha1.GitProvider, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteFailureLocked(err)
	if r.provider != checked {
		return
	}
	r.status = CheckStatus{Checked: true, Failure: problem.From(err, v1alpha1.ConnectionFailedReason), Denied: git.AsHostError(err).Denied}
	if r.credentials != nil && r.credentials.access.Signer != nil {
		publicKey := r.credentials.access.Signer.PublicKey()
		r.status.SigningPublicKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(publicKey)))
	}
	r.changed()
}
