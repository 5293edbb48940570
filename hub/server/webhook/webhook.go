// Package webhook serves the mutating admission webhooks that fill in spec.requestedBy of a new CommitRequest, and
// spec.givenBy of a new RolloutApproval or ReleaseApproval.
//
// A webhook only copies the user name from the admission request, so an outsider gains nothing by calling it. While the hub
// is down, the API server skips the webhooks. The fields can be trusted because the chart's ValidatingAdmissionPolicies check them.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/authority"
	"tideway.dev/tideway/internal/pki"
)

// The Service name and the paths must match the chart's webhook configuration.
const (
	serviceName   = "tideway-hub-webhook"
	requesterPath = "/requester"
	approverPath  = "/approver"
)

// Setup makes every replica serve the webhook, and makes the leader keep the hub's CA in the MutatingWebhookConfiguration.
func Setup(mgr manager.Manager, ca *pki.Authority, namespace, bindAddress string) error {
	host, portText, _ := net.SplitHostPort(bindAddress)
	port, err := strconv.Atoi(portText)
	if err != nil || port <= 0 {
		return fmt.Errorf("--webhook-bind-address is %q: give host:port, :port or 0", bindAddress)
	}
	certificate := &authority.Certificate{Authority: ca, Hosts: []string{serviceName + "." + namespace + ".svc"}}
	if host != "" {
		certificate.Hosts = append(certificate.Hosts, host)
	}
	configureTLS := func(config *tls.Config) {
		config.NextProtos = []string{"http/1.1"}
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate.Get() }
	}
	server := webhook.NewServer(webhook.Options{Host: host, Port: port, TLSOpts: []func(*tls.Config){configureTLS}})
	for path, field := range map[string]string{requesterPath: "/spec/requestedBy", approverPath: "/spec/givenBy"} {
		server.Register(path, http.MaxBytesHandler(&webhook.Admission{Handler: creatorHandler{field: field}}, 1<<20))
	}
	if err := mgr.Add(server); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := publishCABundle(ctx, mgr, pki.Encode(ca.Certificate.Raw)); err != nil && ctx.Err() == nil {
				mgr.GetLogger().Error(err, "Cannot give the webhook its CA, so it cannot fill in who has created a CommitRequest or an approval")
			}
		}, 30*time.Second)
		return nil
	}))
}

// creatorHandler sets a field, given as a JSON pointer, to the user who is creating the object.
type creatorHandler struct{ field string }

func (h creatorHandler) Handle(_ context.Context, request webhook.AdmissionRequest) webhook.AdmissionResponse {
	return webhook.Patched("", jsonpatch.NewOperation("add", h.field, request.UserInfo.Username))
}

// publishCABundle writes the CA bundle into the MutatingWebhookConfiguration, so that the API server trusts the webhook.
func publishCABundle(ctx context.Context, mgr manager.Manager, bundle []byte) error {
	config := &admissionregistrationv1.MutatingWebhookConfiguration{}
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: v1alpha1.RequesterAdmissionName}, config); err != nil {
		return err
	}
	outdated := slices.ContainsFunc(config.Webhooks, func(w admissionregistrationv1.MutatingWebhook) bool {
		return !bytes.Equal(w.ClientConfig.CABundle, bundle)
	})
	if !outdated {
		return nil
	}
	for i := range config.Webhooks {
		config.Webhooks[i].ClientConfig.CABundle = bundle
	}
	return client.IgnoreNotFound(mgr.GetClient().Update(ctx, config))
}
