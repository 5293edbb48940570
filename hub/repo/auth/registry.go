// Package auth loads the credentials of each GitProvider, and keeps checking that the Git host accepts them.
// It supports passwords, bearer tokens, client certificates, GitHub Apps and SSH keys, and loads the key that signs commits.
//
// Each GitProvider is checked by its own goroutine, so a host that hangs blocks no reconciler.
// Tenants' Secrets are never watched. They are read again before each check and each push, so a rotated credential
// takes effect by itself.
package auth

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
)

// Registry holds the ProviderRemote of each GitProvider, and runs the goroutines that check them.
type Registry struct {
	ctx     context.Context
	options Options
	changed func(types.NamespacedName)

	mu      sync.Mutex
	remotes map[types.NamespacedName]*ProviderRemote
}

// NewRegistry returns a Registry whose checks stop when ctx ends. The Registry calls changed when it has created a
// provider's ProviderRemote, and after each check of that provider. changed must not block.
func NewRegistry(ctx context.Context, options Options, changed func(provider types.NamespacedName)) *Registry {
	return &Registry{ctx: ctx, options: options, changed: changed, remotes: map[types.NamespacedName]*ProviderRemote{}}
}

// Apply returns the ProviderRemote of a GitProvider. It creates the remote and starts its checks, or passes the current
// spec to the existing remote. The only error is an invalid spec.url, as a *problem.Problem.
func (r *Registry) Apply(provider *v1alpha1.GitProvider) (*ProviderRemote, error) {
	name := client.ObjectKeyFromObject(provider)
	url, err := git.ParseURL(provider.Spec.URL)
	if err != nil {
		r.Remove(name)
		return nil, invalidURL(err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	remote, ok := r.remotes[name]
	if ok && remote.uid == provider.UID {
		remote.update(provider)
		return remote, nil
	}
	if ok {
		// The GitProvider has been deleted and created again.
		remote.stop()
	}
	ctx, stop := context.WithCancel(r.ctx)
	remote = &ProviderRemote{
		name: name, uid: provider.UID, url: url, options: r.options, stop: stop,
		changed: func() { r.changed(name) }, checkNow: backoff.NewNudge(), provider: provider.DeepCopy(),
	}
	r.remotes[name] = remote
	go remote.runChecks(ctx)
	r.changed(name)
	return remote, nil
}

// Get returns the ProviderRemote of a GitProvider, and false if Apply has not created that remote yet.
func (r *Registry) Get(provider *v1alpha1.GitProvider) (*ProviderRemote, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	remote, ok := r.remotes[client.ObjectKeyFromObject(provider)]
	return remote, ok && remote.uid == provider.UID
}

// Remove stops the checks of a GitProvider, and drops its ProviderRemote.
func (r *Registry) Remove(name types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if remote, ok := r.remotes[name]; ok {
		remote.stop()
		delete(r.remotes, name)
	}
}

func invalidURL(err error) error {
	return problem.New(v1alpha1.InvalidURLReason, "%v: create the GitProvider again with another spec.url", err)
}

// ReadOnlyRemote returns a ProviderRemote for fetching only. It belongs to no Registry, so a replica that is not the
// leader can use it too. It is never checked, and neither loads nor generates a signing key.
func (o Options) ReadOnlyRemote(provider *v1alpha1.GitProvider) (*ProviderRemote, error) {
	url, err := git.ParseURL(provider.Spec.URL)
	if err != nil {
		return nil, invalidURL(err)
	}
	provider = provider.DeepCopy()
	provider.Spec.Commit.Signing = nil
	return &ProviderRemote{name: client.ObjectKeyFromObject(provider), url: url, options: o, checkNow: backoff.NewNudge(), provider: provider}, nil
}
