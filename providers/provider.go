// Package providers turns ClusterProviders into engaged clusters.
//
// A cluster's lifetime is a context. Engaging makes no network call, so a silent cluster delays no other,
// and disengaging closes every connection to it.
package providers

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/providers/agent"
	"tideway.dev/tideway/providers/kubeconfig"
)

// Options say where a Provider finds its clusters.
type Options struct {
	// Hub reaches the hub cluster, for providers that are inCluster.
	Hub *rest.Config
	// Secrets reads the Secrets in Namespace, the hub's own.
	Secrets   client.Reader
	Namespace string
	Gate      kubeconfig.Gate
	Tunnels   *agent.Tunnels
}

// Provider is a multicluster.Provider of the clusters that ClusterProviders describe.
type Provider struct {
	options Options
	started chan struct{}

	mu       sync.Mutex
	ctx      context.Context
	aware    multicluster.Aware
	clusters map[multicluster.ClusterName]*engagedCluster
}

type engagedCluster struct {
	cluster cluster.Cluster
	inputs  connectionInputs
	// validity is that of the credential at present.
	validity func() credential.Validity
	stop     context.CancelFunc
}

var (
	_ multicluster.Provider         = (*Provider)(nil)
	_ multicluster.ProviderRunnable = (*Provider)(nil)
)

// New returns a Provider with no clusters.
func New(options Options) *Provider {
	return &Provider{
		options:  options,
		started:  make(chan struct{}),
		clusters: map[multicluster.ClusterName]*engagedCluster{},
	}
}

// Start engages clusters with aware until ctx ends.
func (p *Provider) Start(ctx context.Context, aware multicluster.Aware) error {
	p.mu.Lock()
	p.ctx, p.aware = ctx, aware
	p.mu.Unlock()
	close(p.started)
	<-ctx.Done()
	return nil
}

// Connect validates a ClusterProvider and makes its engagement match: the cluster is engaged if the provider is
// valid, approved and not suspended. A refusal is a *problem.Problem. Calls for one name must not overlap.
func (p *Provider) Connect(ctx context.Context, provider *v1alpha1.ClusterProvider) error {
	config, revision, err := p.restConfig(ctx, provider)
	if err != nil || provider.Spec.Suspend || !provider.Spec.Approved() {
		p.Disconnect(provider.Name)
		return err
	}
	select {
	case <-p.started:
	case <-ctx.Done():
		return ctx.Err()
	}

	name := multicluster.ClusterName(provider.Name)
	p.mu.Lock()
	previous, parent, aware := p.clusters[name], p.ctx, p.aware
	p.mu.Unlock()
	if previous != nil && previous.inputs == revision {
		return nil
	}

	lifetime, stop := context.WithCancel(parent)
	validity := func() credential.Validity { return credential.Validity{} }
	switch {
	case provider.Spec.Agent != nil:
		slot := p.options.Tunnels.Expect(lifetime, provider.Name, revision.agentKey)
		config.Dial, validity = slot.Dial, func() credential.Validity { return credential.OfCertificate(slot.Certificate()) }
	case provider.Spec.KubeConfig != nil:
		fixed := validityOf(config)
		validity = func() credential.Validity { return fixed }
	}
	engaged, err := startCluster(lifetime, config)
	if err == nil {
		err = aware.Engage(lifetime, name, engaged)
	}
	if err != nil {
		stop()
		p.Disconnect(provider.Name)
		return fmt.Errorf("engage cluster %s: %w", name, err)
	}
	p.mu.Lock()
	p.clusters[name] = &engagedCluster{cluster: engaged, inputs: revision, validity: validity, stop: stop}
	p.mu.Unlock()
	// The new connection is engaged before the old one ends, so that rotation does not look like removal.
	if previous != nil {
		previous.stop()
	}
	return nil
}

// Disconnect disengages a cluster, if it is engaged.
func (p *Provider) Disconnect(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if engaged, ok := p.clusters[multicluster.ClusterName(name)]; ok {
		engaged.stop()
		delete(p.clusters, multicluster.ClusterName(name))
	}
}

// Validity returns that of an engaged cluster's credential.
func (p *Provider) Validity(name string) credential.Validity {
	p.mu.Lock()
	defer p.mu.Unlock()
	if engaged, ok := p.clusters[multicluster.ClusterName(name)]; ok {
		return engaged.validity()
	}
	return credential.Validity{}
}

// Get returns an engaged cluster.
func (p *Provider) Get(_ context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if engaged, ok := p.clusters[name]; ok {
		return engaged.cluster, nil
	}
	return nil, multicluster.ErrClusterNotFound
}

// IndexField refuses: an index needs an informer on every cluster, and starting one waits for that cluster.
func (p *Provider) IndexField(_ context.Context, _ client.Object, field string, _ client.IndexerFunc) error {
	return fmt.Errorf("index %s on every spoke: %w", field, errors.ErrUnsupported)
}
