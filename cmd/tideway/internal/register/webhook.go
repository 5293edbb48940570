package register

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/admissionapi"
)

// autopilotGroup is the API group of GKE Autopilot's allowlists. Autopilot refuses a webhook for PersistentVolumes.
const autopilotGroup = "auto.gke.io"

// authorsWebhook describes the webhook through which a joined cluster tells the hub who makes each change.
// charts/tideway-agent/templates/_authors.tpl describes the same webhook for a cluster with an agent.
type authorsWebhook struct {
	// name names the ValidatingWebhookConfiguration, and is the name of the hub's ServiceAccount.
	name string
	// url ends with the cluster's name, and lacks the token.
	url string
	ca  []byte
	// namespaces are the only namespaces that the hub may read. If there are none, the hub may read the whole cluster.
	namespaces []string
	// sensitive are the hub's sensitive types other than Secrets, as group/resource. The group may be "*".
	sensitive []string
	// served has the resources of each API group of the spoke, without subresources.
	served map[string][]metav1.APIResource
}

// configuration returns the ValidatingWebhookConfiguration. Without a token, the hub refuses its reviews.
func (w authorsWebhook) configuration(token string) *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.name, Labels: map[string]string{accountLabel: w.name}},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:                    admissionapi.WebhookName,
			ClientConfig:            admissionv1.WebhookClientConfig{URL: new(strings.TrimSuffix(w.url+"/"+token, "/")), CABundle: w.ca},
			AdmissionReviewVersions: []string{"v1"},
			FailurePolicy:           new(admissionv1.Ignore),
			TimeoutSeconds:          new(int32(1)),
			SideEffects:             new(admissionv1.SideEffectClassNoneOnDryRun),
			// The API server must not convert an object for this webhook, because a failed conversion fails the write.
			MatchPolicy: new(admissionv1.Exact),
			Rules:       w.rules(),
			// For any other selector, the API server looks the namespace up. A failed lookup fails the write, despite the FailurePolicy.
			NamespaceSelector: &metav1.LabelSelector{},
			ObjectSelector:    &metav1.LabelSelector{},
			MatchConditions:   w.conditions(),
		}},
	}
}

// conditions narrows what the rules match. If a condition cannot be evaluated, the API server allows the write and sends no review.
func (w authorsWebhook) conditions() []admissionv1.MatchCondition {
	// The rules leave out the types that exist today. This condition also leaves out those that a group gains later.
	skipped, _ := json.Marshal(slices.Concat(admissionapi.SkippedTypes, w.sensitive))
	wanted := fmt.Sprintf("![request.resource.group, '*'].exists(g, g + '/' + request.resource.resource in %s)", skipped)
	conditions := []admissionv1.MatchCondition{
		{Name: "no-dry-run", Expression: "!request.dryRun"},
		{Name: "no-skipped-type", Expression: wanted},
	}
	if len(w.namespaces) == 0 {
		return conditions
	}
	allowed, _ := json.Marshal(sets.List(sets.New(w.namespaces...)))
	return append(conditions, admissionv1.MatchCondition{Name: "only-namespaces", Expression: "request.namespace in " + string(allowed)})
}

// rules names every group, because some clouds refuse a wildcard there. In a group with a type that the webhook must not
// receive, it also names the resources. No rule matches a subresource other than scale.
func (w authorsWebhook) rules() (rules []admissionv1.RuleWithOperations) {
	// The scope keeps out the objects that are in no namespace. Those include a Namespace, whose request.namespace is its own name.
	scope := admissionv1.AllScopes
	if len(w.namespaces) > 0 {
		scope = admissionv1.NamespacedScope
	}
	add := func(groups, resources []string) {
		if len(groups) == 0 || len(resources) == 0 {
			return
		}
		for _, resource := range resources {
			if groups[0] != corev1.GroupName || resource == "replicationcontrollers" {
				resources = append(resources, resource+"/scale")
			}
		}
		rules = append(rules, admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete},
			Rule:       admissionv1.Rule{APIGroups: groups, APIVersions: []string{"*"}, Resources: resources, Scope: &scope},
		})
	}
	var wholeGroups []string
	for _, group := range slices.Sorted(maps.Keys(w.served)) {
		all, received := sets.New[string](), sets.New[string]()
		for _, resource := range w.served[group] {
			all.Insert(resource.Name)
			if slices.Contains(resource.Verbs, "list") && w.receives(group, resource.Name) {
				received.Insert(resource.Name)
			}
		}
		if group != corev1.GroupName && received.Len() > 0 && received.Equal(all) {
			wholeGroups = append(wholeGroups, group)
		} else {
			add([]string{group}, sets.List(received))
		}
	}
	add(wholeGroups, []string{"*"})
	return rules
}

func (w authorsWebhook) receives(group, resource string) bool {
	_, isAutopilot := w.served[autopilotGroup]
	isRefused := isAutopilot && group == corev1.GroupName && resource == "persistentvolumes"
	isSensitive := slices.Contains(w.sensitive, group+"/"+resource) || slices.Contains(w.sensitive, v1alpha1.Wildcard+"/"+resource)
	return admissionapi.Receives(schema.GroupResource{Group: group, Resource: resource}) && !isSensitive && !isRefused
}
