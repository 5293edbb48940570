package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"

	"tideway.dev/tideway/spoke/agent"
)

func agentCommand() *cobra.Command {
	var (
		options          agent.Options
		cluster          kubeconfigFlags
		health, logLevel string
	)
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run the agent, which connects a spoke to the hub",
		Long: "The agent reads the token of tideway invite from $TIDEWAY_TOKEN, and its proxy settings from $HTTPS_PROXY and $NO_PROXY.\n" +
			"The webhook for authors needs $TIDEWAY_WEBHOOK_TOKEN, $TIDEWAY_WEBHOOK_CERTIFICATE and $TIDEWAY_WEBHOOK_KEY.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			logger, err := setUpLog(logLevel)
			if err != nil {
				return err
			}
			config, err := cluster.load("")
			if err != nil {
				return err
			}
			options.Token = strings.TrimSpace(os.Getenv("TIDEWAY_TOKEN"))
			options.Webhook.Token = os.Getenv("TIDEWAY_WEBHOOK_TOKEN")
			options.Webhook.Certificate = os.Getenv("TIDEWAY_WEBHOOK_CERTIFICATE")
			options.Webhook.Key = os.Getenv("TIDEWAY_WEBHOOK_KEY")
			a, err := agent.New(config, options)
			if err != nil {
				return err
			}
			if err := serveHealth(cmd.Context(), health, a.Enrolled); err != nil {
				return err
			}
			logger.Info("Starting the agent", "version", currentVersion(), "cluster", options.Cluster)
			return a.Run(logr.NewContext(cmd.Context(), logger))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Cluster, "name", "", "the cluster's name on the hub")
	flags.StringVar(&options.HubURL, "hub-url", "", "URL of the hub's ingress")
	flags.StringVar(&options.Pin, "ca-pin", "", "hash of the hub's CA, as tideway invite prints it (default: trust the system's CAs)")
	flags.StringVar(&options.Namespace, "namespace", podNamespace(), "the agent's own namespace; $POD_NAMESPACE sets the default")
	flags.StringVar(&options.Secret, "identity-secret", "tideway-agent-identity", "Secret in which the agent keeps its key and certificate")
	flags.StringVar(&cluster.path, "kubeconfig", "", "kubeconfig of the spoke (default: as for kubectl, or the Pod's ServiceAccount)")
	flags.StringVar(&health, "health-probe-bind-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&options.Webhook.BindAddress, "webhook-bind-address", "0", "address of the webhook for authors; 0 turns it off")
	flags.StringVar(&logLevel, "log-level", "info", "debug, info or error")
	return cmd
}

// serveHealth serves the agent's probes in the background until the process exits. The address "0" turns them off.
// /readyz fails while ready returns false, and every other path always succeeds.
func serveHealth(ctx context.Context, address string, ready func() bool) error {
	if address == "0" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("serve the health probes: %w", err)
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" && !ready() {
			http.Error(w, "the agent has not enrolled", http.StatusServiceUnavailable)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	return nil
}
