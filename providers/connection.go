package providers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/providers/kubeconfig"
)

// connectionInputs is everything that a connection is built from. Connect replaces a connection only if these change.
type connectionInputs struct {
	providerUID    types.UID
	kubeconfigHash [sha256.Size]byte
	// agentKey is the pin of the key that the cluster's agent has enrolled.
	agentKey   string
	qps, burst int32
}

// restConfig validates a ClusterProvider and returns the config for its cluster. One function does both, so that the
// kubeconfig that was validated is always the kubeconfig that is used.
func (p *Provider) restConfig(ctx context.Context, provider *v1alpha1.ClusterProvider) (*rest.Config, connectionInputs, error) {
	inputs := connectionInputs{providerUID: provider.UID, qps: provider.Spec.QPS, burst: provider.Spec.Burst}
	config := rest.CopyConfig(p.options.Hub)
	switch source := provider.Spec.KubeConfig; {
	case source != nil:
		data, err := p.readKubeconfig(ctx, source.SecretRef)
		if err != nil {
			return nil, inputs, err
		}
		config, err = p.options.Gate.Open(data)
		if err != nil {
			return nil, inputs, err
		}
		inputs.kubeconfigHash = sha256.Sum256(data)
	case provider.Spec.Agent != nil:
		var secret corev1.Secret
		key := types.NamespacedName{Namespace: p.options.Namespace, Name: agentapi.SecretName(provider.Name)}
		if err := p.options.Secrets.Get(ctx, key, &secret); client.IgnoreNotFound(err) != nil {
			return nil, inputs, fmt.Errorf("read Secret %s: %w", key, err)
		}
		// Plain HTTP without credentials is enough, because the tunnel is encrypted and the agent adds its own token.
		// The host is not a real one, so the requests must not go to a proxy. Connect makes them go through the tunnel.
		noProxy := func(*http.Request) (*url.URL, error) { return nil, nil }
		config = &rest.Config{Host: "http://" + provider.Name + agentapi.HostSuffix, Proxy: noProxy}
		inputs.agentKey = string(secret.Data[agentapi.AgentKeyKey])
	}
	config.QPS = float32(inputs.qps)
	config.Burst = int(inputs.burst)
	// A limiter that was copied from the hub's config would override QPS and Burst.
	config.RateLimiter = nil
	config.UserAgent = p.options.Hub.UserAgent
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return config, inputs, nil
}

// RESTConfig returns the config that a hub with these options would use for a cluster. It is for the command line, which runs
// outside the hub and so cannot use an agent's tunnel.
func RESTConfig(ctx context.Context, options Options, provider *v1alpha1.ClusterProvider) (*rest.Config, error) {
	switch {
	case provider.Spec.Agent != nil:
		return nil, fmt.Errorf("cluster %s dials in through an agent, so only the hub can reach it", provider.Name)
	case !provider.Spec.Approved():
		return nil, fmt.Errorf("cluster %s is not approved", provider.Name)
	}
	config, _, err := New(options).restConfig(ctx, provider)
	return config, err
}

// validityOf returns the lifetime of a config's client certificate or, if it has none, of its token.
func validityOf(config *rest.Config) credential.Validity {
	if len(config.CertData) > 0 {
		return credential.OfPEM(config.CertData)
	}
	return credential.OfToken(config.BearerToken)
}

// readKubeconfig returns the kubeconfig in a Secret of the hub's namespace.
func (p *Provider) readKubeconfig(ctx context.Context, ref v1alpha1.KubeConfigSecretReference) ([]byte, error) {
	key := types.NamespacedName{Namespace: p.options.Namespace, Name: string(ref.Name)}
	var secret corev1.Secret
	err := p.options.Secrets.Get(ctx, key, &secret)
	if apierrors.IsNotFound(err) {
		return nil, problem.New(v1alpha1.KubeConfigSecretNotFoundReason,
			"Secret %s does not exist: create it in the hub's own namespace, with the kubeconfig under the key value", key)
	}
	if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", key, err)
	}
	return kubeconfig.FromSecret(&secret, ref.Key)
}

// startCluster returns a running cluster.Cluster that shares no socket with any other. All its sockets close when ctx
// ends.
func startCluster(ctx context.Context, config *rest.Config) (cluster.Cluster, error) {
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(config.Dial)
	config.Dial = func(dialCtx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(dialCtx, network, address)
		// A dial that ends after the cluster has stopped would otherwise leave its socket open.
		if ctx.Err() != nil {
			dialer.CloseAll()
		}
		return conn, err
	}
	// client-go keeps a transport in a process-wide cache unless the config has a Proxy function. Set the function that
	// client-go would use anyway, so that the transport is freed with the cluster.
	if config.Proxy == nil {
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	engaged, err := cluster.New(config)
	if err != nil {
		return nil, err
	}
	go func() {
		defer dialer.CloseAll()
		if err := engaged.Start(ctx); err != nil {
			log.FromContext(ctx).Error(err, "The cluster's cache stopped")
		}
	}()
	return engaged, nil
}
