package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

// runtimeStateTypes lists, by group, the types that record what the cluster is doing.
// A rule's "*" leaves them out. docs/what-is-written.md has the same table.
var runtimeStateTypes = map[string][]string{
	"":                          {"events", "nodes"},
	"apps":                      {"controllerrevisions"},
	"certificates.k8s.io":       {"certificatesigningrequests", "podcertificaterequests"},
	"coordination.k8s.io":       {"leases", "leasecandidates"},
	"events.k8s.io":             {"events"},
	"internal.apiserver.k8s.io": {"storageversions"},
	"networking.k8s.io":         {"ipaddresses"},
	"resource.k8s.io":           {"resourceslices"},
	"storage.k8s.io":            {"csinodes", "csistoragecapacities", "volumeattachments"},

	"cilium.io":             {"ciliumendpoints", "ciliumendpointslices", "ciliumidentities", "ciliumnodes"},
	"crd.projectcalico.org": {"blockaffinities", "ipamblocks", "ipamhandles"},
	"wgpolicyk8s.io":        {"policyreports", "clusterpolicyreports"},
}

// operatorStateTypes lists, by group, the types in which clouds and operators record what they are doing or have found.
// A rule's "*" leaves them out too, and the documents that Tideway has written for them are obsolete: see View.Obsoletes.
var operatorStateTypes = map[string][]string{
	"karpenter.sh":         {"nodeclaims"},
	"vpcresources.k8s.aws": {"cninodes"},
	"networking.gke.io":    {"servicenetworkendpointgroups"},
	"acn.azure.com":        {"nodenetworkconfigs"},

	"apiserver.openshift.io":             {"apirequestcounts"},
	"controlplane.operator.openshift.io": {"podnetworkconnectivitychecks"},
	"oauth.openshift.io":                 {"oauthaccesstokens", "oauthauthorizetokens", "useroauthaccesstokens"},
	"security.internal.openshift.io":     {"rangeallocations"},
	"security.openshift.io":              {"rangeallocations"},
	// OpenShift computes these types from ImageStreams, RBAC objects and Namespaces.
	"image.openshift.io":         {"imagestreamtags", "imagetags"},
	"authorization.openshift.io": {"roles", "rolebindings", "clusterroles", "clusterrolebindings"},
	"project.openshift.io":       {"projectrequests"},

	"projectcalico.org":  {"blockaffinities"},
	"openreports.io":     {"reports", "clusterreports"},
	"reports.kyverno.io": {"ephemeralreports", "clusterephemeralreports"},
	"kyverno.io":         {"admissionreports", "clusteradmissionreports", "backgroundscanreports", "clusterbackgroundscanreports", "updaterequests"},
	// Trivy's clustercompliancereports are missing on purpose, because people write their specs.
	"aquasecurity.github.io": {
		"configauditreports", "clusterconfigauditreports", "rbacassessmentreports", "clusterrbacassessmentreports",
		"sbomreports", "clustersbomreports", "vulnerabilityreports", "clustervulnerabilityreports",
		"infraassessmentreports", "clusterinfraassessmentreports", "exposedsecretreports",
	},
	"spdx.softwarecomposition.kubescape.io": {
		"sbomsyfts", "sbomsyftfiltereds", "vulnerabilitymanifests", "vulnerabilitymanifestsummaries", "vulnerabilitysummaries",
		"workloadconfigurationscans", "workloadconfigurationscansummaries", "configurationscansummaries",
		"openvulnerabilityexchangecontainers", "generatednetworkpolicies",
	},
}

func isOperatorState(resource schema.GroupResource) bool {
	return slices.Contains(operatorStateTypes[resource.Group], resource.Resource)
}

func isRuntimeState(resource schema.GroupResource) bool {
	return slices.Contains(runtimeStateTypes[resource.Group], resource.Resource) || isOperatorState(resource)
}

// isNamedEnough reports whether a rule that covers a type also means that type. "*" means only what people write. And a
// read-only type that has to be polled needs its group too, because "pods" does not mean the pods of metrics.k8s.io.
func isNamedEnough(rule v1alpha1.ResourceRule, t spoke.Type) bool {
	namesResource := slices.Contains(rule.Resources, t.Resource)
	switch {
	case t.ReadOnly && (t.Unwatchable || t.Group == "metrics.k8s.io"):
		return namesResource && slices.Contains(rule.APIGroups, t.Group)
	case t.Group == "authorization.openshift.io" && slices.Contains(rule.APIGroups, t.Group):
		// People write roles and bindings through this group too, and a rule may have no other way to them.
		return true
	case t.ReadOnly || isRuntimeState(t.GroupResource()):
		return namesResource
	default:
		return true
	}
}

// isEndpoints reports whether a type lists the addresses behind a Service. Controllers write nearly all Endpoints and
// EndpointSlices, but people write the addresses of a Service without a selector, so a rule's "*" covers both types.
func isEndpoints(resource schema.GroupResource) bool {
	return resource == schema.GroupResource{Resource: "endpoints"} ||
		resource == schema.GroupResource{Group: "discovery.k8s.io", Resource: "endpointslices"}
}

// originalOf returns the original of a type that only serves the same objects under another name.
// Discovery does not reveal such aliases, so they are listed here.
func originalOf(alias schema.GroupResource) (schema.GroupResource, bool) {
	if alias.Group == "project.openshift.io" && alias.Resource == "projects" {
		return schema.GroupResource{Resource: "namespaces"}, true
	}
	group, ok := map[string]string{
		"events.k8s.io":              "",
		"extensions":                 "networking.k8s.io",
		"authorization.openshift.io": "rbac.authorization.k8s.io",
		"crd.projectcalico.org":      "projectcalico.org",
	}[alias.Group]
	return schema.GroupResource{Group: group, Resource: alias.Resource}, ok
}
