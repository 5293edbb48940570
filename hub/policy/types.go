package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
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

func isRuntimeState(resource schema.GroupResource) bool {
	return slices.Contains(runtimeStateTypes[resource.Group], resource.Resource)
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
