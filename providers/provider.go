// Package providers creates the connection to the cluster of each ClusterProvider, and engages it: in
// multicluster-runtime's terms, it hands the connection to the rest of the hub together with a context.
//
// A connection lives exactly as long as that context. Engaging makes no network call, so a cluster that does not answer
// delays no other. Disengaging closes every socket to the cluster.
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

// Options hold what a Provider needs to connect to clusters.
type Options struct {
	// Hub is the config of the hub cluster itself, for the ClusterProviders that have spec.inCluster.
	Hub *rest.Config
	// Secrets reads the Secrets in Namespace, which is the hub's own namespace.
	Secrets   client.Reader
	Namespace string
	// Gate decides which kubeconfigs are safe to use.
	Gate kubeconfig.Gate
	// Tunnels holds the tunnels of the clusters that connect through an agent.
	Tunnels *agent.Tunnels
}

// Provider is the multicluster.Provider of the clusters that ClusterProviders describe. It watches nothing by itself: the
// ClusterProvider reconciler drives it with Connect and Disconnect.
type Provider struct {
	options Options
	// started is closed once Start has set ctx and aware.
	started chan struct{}

	mu       sync.Mutex
	ctx      context.Context
	aware    multicluster.Aware
	clusters map[multicluster.ClusterName]*engagedCluster
}

// engagedCluster is the current connection to one cluster.
type engagedCluster struct {
	cluster cluster.Cluster
	inputs  connectionInputs
	// validity returns the lifetime of the current credential. It is a function because an agent renews its certificate
	// without a new connection being engaged.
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

// Start gives the Provider the receiver of its clusters, and waits for ctx to end. Every connection ends with ctx.
func (p *Provider) Start(ctx context.Context, aware multicluster.Aware) error {
	p.mu.Lock()
	p.ctx, p.aware = ctx, aware
	p.mu.Unlock()
	close(p.started)
	<-ctx.Done()
	return nil
}

// Connect makes the connection to a cluster match its ClusterProvider. The cluster is engaged if the ClusterProvider is
// valid, approved and not suspended, and is disengaged otherwise. An existing connection is kept unless its inputs have
// changed.
//
// An error that the user can fix, such as an unsafe kubeconfig, is a *problem.Problem. Calls for the same ClusterProvider
// must not overlap.
func (p *Provider) Connect(ctx context.Context, provider *v1alpha1.ClusterProvider) error {
	config, inputs, err := p.restConfig(ctx, provider)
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
	previous := p.clusters[name]
	parent := p.ctx
	aware := p.aware
	p.mu.Unlock()
	if previous != nil && previous.inputs == inputs {
		return nil
	}

	lifetime, stop := context.WithCancel(parent)
	validity := func() credential.Validity { return credential.Validity{} }
	switch {
	case provider.Spec.Agent != nil:
		slot := p.options.Tunnels.Expect(lifetime, provider.Name, inputs.agentKey)
		config.Dial = slot.Dial
		validity = func() credential.Validity { return credential.OfCertificate(slot.Certificate()) }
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
	p.clusters[name] = &engagedCluster{cluster: engaged, inputs: inputs, validity: validity, stop: stop}
	p.mu.Unlock()
	// End the old connection only after the new one is engaged. In the other order, the hub would take a rotated
	// credential for a removed cluster, and drop the cluster's watches.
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

// Validity returns the lifetime of the credential for a cluster. It is zero if the cluster is not engaged, or the
// credential does not state a lifetime.
func (p *Provider) Validity(name string) credential.Validity {
	p.mu.Lock()
	defer p.mu.Unlock()
	if engaged, ok := p.clusters[multicluster.ClusterName(name)]; ok {
		return engaged.validity()
	}
	return credential.Validity{}
}

// Get implements multicluster.Provider. It returns multicluster.ErrClusterNotFound for a cluster that is not engaged.
func (p *Provider) Get(_ context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if engaged, ok := p.clusters[name]; ok {
		return engaged.cluster, nil
	}
	return nil, multicluster.ErrClusterNotFound
}

// IndexField implements multicluster.Provider, and always fails. An index needs an informer on every cluster, and starting
// an informer waits for its cluster to answer.
func (p *Provider) IndexField(_ context.Context, _ client.Object, field string, _ client.IndexerFunc) error {
	return fmt.Errorf("index %s on every spoke: %w", field, errors.ErrUnsupported)
}
