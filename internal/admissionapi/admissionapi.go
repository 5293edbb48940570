// Package admissionapi defines the validating webhook through which a cluster says who is about to change an object.
// The command line installs the webhook, and the hub or the agent serves it.
//
// The webhook allows every request. A review is reduced to names and hashes as it is read, so no object's content is
// kept, logged or passed on.
package admissionapi

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Path is where API servers send admission reviews. It is followed by the cluster's name, a slash and the webhook's
// token. The token is in the path because a managed API server can be given no other credential for a webhook.
const Path = "/tideway-authors/"

// WebhookName is the name of the one webhook in the ValidatingWebhookConfiguration.
const WebhookName = "authors.tideway.dev"

// SecretName returns the Secret in the hub's namespace that holds the hash of a joined cluster's webhook token.
func SecretName(cluster string) string { return "authors-" + cluster }

// ClusterIDKey is the key of that Secret with the id of the cluster that has been given the token.
const ClusterIDKey = "clusterID"

var pathWithToken = regexp.MustCompile(`(` + Path + `[a-z0-9.-]+)/([a-z0-9]+)`)

// TokenIn returns the token in a webhook's URL, or "" if the URL has none.
func TokenIn(url string) string {
	if match := pathWithToken.FindStringSubmatch(url); match != nil {
		return match[2]
	}
	return ""
}

// WithToken returns a webhook's URL with another token.
func WithToken(url, token string) string {
	return strings.TrimSuffix(url, "/"+TokenIn(url)) + "/" + token
}

// CoreResources are the resources of the core group that the webhook receives.
var CoreResources = []string{
	"configmaps", "limitranges", "namespaces", "persistentvolumeclaims", "persistentvolumes", "podtemplates",
	"replicationcontrollers", "resourcequotas", "serviceaccounts", "services",
}

// SkippedTypes are the types outside the core group that the webhook does not receive, as group/resource. Controllers write
// them all the time, their requests carry tokens, or API servers send them to no webhook. The agent's chart has the same list.
var SkippedTypes = []string{
	"admissionregistration.k8s.io/*",
	"apps/controllerrevisions",
	"apps/replicasets",
	"authentication.k8s.io/*",
	"authorization.k8s.io/*",
	"authorization.openshift.io/*",
	"autoscaling.k8s.io/verticalpodautoscalercheckpoints",
	"certificates.k8s.io/*",
	"cilium.io/ciliumendpoints",
	"cilium.io/ciliumendpointslices",
	"cilium.io/ciliumidentities",
	"cilium.io/ciliumnodes",
	"coordination.k8s.io/*",
	"crd.projectcalico.org/blockaffinities",
	"crd.projectcalico.org/ipamblocks",
	"crd.projectcalico.org/ipamhandles",
	"discovery.k8s.io/*",
	"events.k8s.io/*",
	"internal.apiserver.k8s.io/*",
	"karpenter.sh/nodeclaims",
	"metrics.k8s.io/*",
	"networking.k8s.io/ipaddresses",
	"oauth.openshift.io/*",
	"reports.kyverno.io/*",
	"resource.k8s.io/resourceslices",
	"storage.k8s.io/csinodes",
	"storage.k8s.io/csistoragecapacities",
	"storage.k8s.io/volumeattachments",
	"wgpolicyk8s.io/*",
}

// Receives reports whether the webhook is meant to receive the writes of a type, unless the hub treats the type as sensitive.
func Receives(t schema.GroupResource) bool {
	if t.Group == "" {
		return slices.Contains(CoreResources, t.Resource)
	}
	return !slices.Contains(SkippedTypes, t.Group+"/*") && !slices.Contains(SkippedTypes, t.Group+"/"+t.Resource)
}
