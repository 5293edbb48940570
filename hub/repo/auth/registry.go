// Package auth knows, for each GitProvider, its credentials and whether its host takes them.
//
// Every provider is checked by a goroutine of its own, so a host that hangs holds up no reconciler.
// Tenants' Secrets are read when they are needed, and never watched.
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

// Registry holds a Remote for each GitProvider.
type Registry struct {
	ctx     context.Context
	options Options
	changed func(types.NamespacedName)

	mu      sync.Mutex
	remotes map[types.NamespacedName]*Remote
}

// NewRegistry returns a Registry whose checks end with ctx. It calls changed,
// which must not block, when a provider's Remote is new or its Status has changed.
func NewRegistry(ctx context.Context, options Options, changed func(provider types.NamespacedName)) *Registry {
	return &Registry{ctx: ctx, options: options, changed: changed, remotes: map[types.NamespacedName]*Remote{}}
}

// Apply returns the provider's Remote, which it starts or updates as needed.
func (r *Registry) Apply(provider *v1alpha1.GitProvider) (*Remote, error) {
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
		remote.stop()
	}
	ctx, stop := context.WithCancel(r.ctx)
	remote = &Remote{
		name: name, uid: provider.UID, url: url, options: r.options, stop: stop,
		changed: func() { r.changed(name) }, checkNow: backoff.NewNudge(), provider: provider.DeepCopy(),
	}
	r.remotes[name] = remote
	go remote.monitor(ctx)
	r.changed(name)
	return remote, nil
}

// Get returns the provider's Remote, once Apply has started it.
func (r *Registry) Get(provider *v1alpha1.GitProvider) (*Remote, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	remote, ok := r.remotes[client.ObjectKeyFromObject(provider)]
	return remote, ok && remote.uid == provider.UID
}

// Remove stops a provider's checks.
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

// Reader returns a Remote for reading, which any replica may have. It is never checked, and generates no key.
func (o Options) Reader(provider *v1alpha1.GitProvider) (*Remote, error) {
	url, err := git.ParseURL(provider.Spec.URL)
	if err != nil {
		return nil, invalidURL(err)
	}
	provider = provider.DeepCopy()
	provider.Spec.Commit.Signing = nil
	return &Remote{name: client.ObjectKeyFromObject(provider), url: url, options: o, checkNow: backoff.NewNudge(), provider: provider}, nil
}
