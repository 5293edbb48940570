package register

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
)

// unlogged are the resources that the audit policy leaves out: their writes are never a person's edit, or their bodies hold tokens.
// The groups with status subresources are listed by name, because older API servers accept no wildcard for the group.
var unlogged = []auditv1.GroupResources{
	{Group: "", Resources: []string{
		"*/status", "events", "endpoints", "bindings", "serviceaccounts/token", "namespaces/finalize",
		"pods/attach", "pods/binding", "pods/eviction", "pods/exec", "pods/portforward", "*/proxy",
	}},
	{Group: "apps", Resources: []string{"*/status"}},
	{Group: "autoscaling", Resources: []string{"*/status"}},
	{Group: "batch", Resources: []string{"*/status"}},
	{Group: "networking.k8s.io", Resources: []string{"*/status"}},
	{Group: "policy", Resources: []string{"*/status"}},
	{Group: "authentication.k8s.io"},
	{Group: "authorization.k8s.io"},
	{Group: "coordination.k8s.io"},
	{Group: "discovery.k8s.io"},
	{Group: "events.k8s.io"},
}

var qualifiedType = regexp.MustCompile(`^[a-z0-9.-]*/[a-z0-9-]+$`)

// auditPolicy returns the audit policy for a spoke's API server, as YAML. The policy logs only writes,
// and leaves out the bodies of Secrets and of the sensitive types.
//
// Types have the form group/resource. ofHub are the hub's sensitive types, and named are the values of --sensitive.
// The hub may give the group as "*". A policy cannot, so named then has to supply the group.
func auditPolicy(ofHub, named []string) ([]byte, error) {
	for _, name := range named {
		if !qualifiedType.MatchString(name) {
			return nil, fmt.Errorf("--sensitive is %q: give GROUP/RESOURCE, or /RESOURCE for the core group, with a lowercase plural", name)
		}
	}
	sensitive := []auditv1.GroupResources{{Resources: []string{"secrets"}}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(ofHub, named)))) {
		group, resource, _ := strings.Cut(name, "/")
		if group != v1alpha1.Wildcard {
			sensitive = append(sensitive, auditv1.GroupResources{Group: group, Resources: []string{resource, resource + "/*"}})
			continue
		}
		if !slices.ContainsFunc(named, func(t string) bool { return strings.HasSuffix(t, "/"+resource) }) {
			return nil, fmt.Errorf("the hub treats %s as sensitive in every group, and an audit policy has to name each group: "+
				"add --sensitive GROUP/%[1]s", resource)
		}
	}
	edits, deletes := []string{"create", "update", "patch"}, []string{"delete", "deletecollection"}
	return yaml.Marshal(auditv1.Policy{
		TypeMeta:          metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"},
		OmitStages:        []auditv1.Stage{auditv1.StageRequestReceived, auditv1.StageResponseStarted},
		OmitManagedFields: true,
		Rules: []auditv1.PolicyRule{
			{Level: auditv1.LevelNone, NonResourceURLs: []string{"*"}},
			{Level: auditv1.LevelNone, UserGroups: []string{"system:nodes"}},
			{Level: auditv1.LevelNone, Resources: unlogged},
			{Level: auditv1.LevelMetadata, Verbs: edits, Resources: sensitive},
			// The body of a delete is its DeleteOptions, which say whether it is a dry run. Only the response would hold the object.
			{Level: auditv1.LevelRequest, Verbs: deletes, Resources: sensitive},
			// Only RequestResponse logs the resourceVersion after the write, by which the hub matches an event to a change.
			{Level: auditv1.LevelRequestResponse, Verbs: slices.Concat(edits, deletes)},
		},
	})
}
