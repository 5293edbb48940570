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

// connectionInputs is all that a connection is made from. While it stays the same, so does the connection.
type connectionInputs struct {
	provider   types.UID
	kubeconfig [sha256.Size]byte
	agentKey   string
	qps, burst int32
}

// restConfig gives both the verdict on a provider and its connection, so that the two cannot disagree.
func (p *Provider) restConfig(ctx context.Context, provider *v1alpha1.ClusterProvider) (*rest.Config, connectionInputs, error) {
	rev := connectionInputs{provider: provider.UID, qps: provider.Spec.QPS, burst: provider.Spec.Burst}
	config := rest.CopyConfig(p.options.Hub)
	switch source := provider.Spec.KubeConfig; {
	case source != nil:
		data, err := p.readKubeconfig(ctx, source.SecretRef)
		if err != nil {
			return nil, rev, err
		}
		config, err = p.options.Gate.Open(data)
		if err != nil {
			return nil, rev, err
		}
		rev.kubeconfig = sha256.Sum256(data)
	case provider.Spec.Agent != nil:
		var secret corev1.Secret
		key := types.NamespacedName{Namespace: p.options.Namespace, Name: agentapi.SecretName(provider.Name)}
		if err := p.options.Secrets.Get(ctx, key, &secret); client.IgnoreNotFound(err) != nil {
			return nil, rev, fmt.Errorf("read Secret %s: %w", key, err)
		}
		// The tunnel is encrypted, and the agent adds its own credentials.
		config = &rest.Config{Host: "http://" + provider.Name + agentapi.HostSuffix, Proxy: func(*http.Request) (*url.URL, error) { return nil, nil }}
		rev.agentKey = string(secret.Data[agentapi.AgentKeyKey])
	}
	config.QPS, config.Burst, config.RateLimiter = float32(rev.qps), int(rev.burst), nil
	config.UserAgent = p.options.Hub.UserAgent
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return config, rev, nil
}

// Config returns the way to a cluster as a hub with these options would take it, for a command that runs elsewhere.
func Config(ctx context.Context, options Options, provider *v1alpha1.ClusterProvider) (*rest.Config, error) {
	switch {
	case provider.Spec.Agent != nil:
		return nil, fmt.Errorf("cluster %s dials in, so only the hub has a way to it", provider.Name)
	case !provider.Spec.Approved():
		return nil, fmt.Errorf("cluster %s is not approved", provider.Name)
	}
	config, _, err := New(options).restConfig(ctx, provider)
	return config, err
}

// validityOf returns that of a kubeconfig's credential.
func validityOf(config *rest.Config) credential.Validity {
	if len(config.CertData) > 0 {
		return credential.OfPEM(config.CertData)
	}
	return credential.OfToken(config.BearerToken)
}

func (p *Provider) readKubeconfig(ctx context.Context, ref v1alpha1.KubeConfigSecretReference) ([]byte, error) {
	key := types.NamespacedName{Namespace: p.options.Namespace, Name: string(ref.Name)}
	var secret corev1.Secret
	if err := p.options.Secrets.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return nil, problem.New(v1alpha1.KubeConfigSecretNotFoundReason,
			"Secret %s does not exist: create it in the hub's own namespace, with the kubeconfig under the key value", key)
	} else if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", key, err)
	}
	return kubeconfig.FromSecret(&secret, ref.Key)
}

// startCluster returns a cluster with connections of its own, all of which close when ctx ends.
func startCluster(ctx context.Context, config *rest.Config) (cluster.Cluster, error) {
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(config.Dial)
	config.Dial = func(dialCtx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(dialCtx, network, address)
		if ctx.Err() != nil {
			dialer.CloseAll()
		}
		return conn, err
	}
	// client-go caches a transport for the whole process unless it has a proxy function.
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
