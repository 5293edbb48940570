package hub

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"tideway.dev/tideway/hub/internal/authority"
	"tideway.dev/tideway/hub/server/dashboard"
	"tideway.dev/tideway/hub/server/gateway"
	"tideway.dev/tideway/hub/server/webhook"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/backoff"
)

// setupGateway adds the server for agents and audit events, if it is turned on.
func (c *components) setupGateway(ctx context.Context, tunnels gateway.TunnelServer) error {
	if !c.options.Ingress.Enabled() {
		// Empty the ConfigMap, in case an earlier run had the gateway turned on.
		return c.publishGateway(gateway.Unpublish)
	}
	server, err := gateway.New(ctx, c.options.Ingress, gateway.HubServices{
		Namespace: c.options.Namespace,
		Cache:     c.mgr.GetClient(),
		Secrets:   c.secrets,
		Tunnels:   tunnels,
		Shard:     c.options.Shard,
		Lease:     c.options.Lease,
		Audit:     c.auditRoutes,
		Sensitive: c.options.SensitiveTypes,
		AgentChanged: func(cluster string) {
			c.fleet.Refresh(cluster)
			c.clusterChanges.Notify(cluster)
		},
	})
	if err != nil {
		return err
	}
	if err := c.mgr.Add(server); err != nil {
		return err
	}
	return c.publishGateway(server.Publish)
}

// publishGateway has the leader of the default shard write the ConfigMap that tells the command line how to reach the
// gateway. The write is retried until it succeeds.
func (c *components) publishGateway(publish func(context.Context, client.Writer, string) error) error {
	if c.options.Shard != shard.Default {
		return nil
	}
	return c.mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for failures := 1; ctx.Err() == nil; failures++ {
			err := publish(ctx, c.mgr.GetClient(), c.options.Namespace)
			if err == nil || ctx.Err() != nil {
				break
			}
			c.mgr.GetLogger().Error(err, "Cannot publish the ingress")
			backoff.Sleep(ctx, backoff.After(failures), nil)
		}
		return nil
	}))
}

// setupDashboard adds the dashboard's server, if it is turned on.
func (c *components) setupDashboard(ctx context.Context) error {
	if !c.options.Dashboard.Enabled() {
		return nil
	}
	server, err := dashboard.New(ctx, c.options.Dashboard, dashboard.HubResources{
		Namespace: c.options.Namespace,
		Shard:     c.options.Shard,
		IsLeader:  c.options.isLeader,
		Cache:     c.mgr.GetCache(),
		Remotes:   c.authOptions,
		Sensitive: c.options.SensitiveTypes,
	})
	if err != nil {
		return err
	}
	return c.mgr.Add(server)
}

// setupWebhook adds the admission webhook that records who has created a CommitRequest, if it is turned on.
func (c *components) setupWebhook(ctx context.Context) error {
	if c.options.WebhookAddress == disabledAddress {
		return nil
	}
	ca, err := authority.Load(ctx, c.secrets, c.options.Namespace)
	if err != nil {
		return err
	}
	return webhook.Setup(c.mgr, ca, c.options.Namespace, c.options.WebhookAddress)
}
