package register

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheWebhooksRulesNameOnlyWhatTheHubMayReceive(t *testing.T) {
	listable := func(names ...string) (resources []metav1.APIResource) {
		for _, name := range names {
			resources = append(resources, metav1.APIResource{Name: name, Verbs: []string{"create", "list"}})
		}
		return resources
	}
	webhook := authorsWebhook{sensitive: []string{"*/vaults"}, served: map[string][]metav1.APIResource{
		"":                    listable("configmaps", "events", "persistentvolumes", "pods", "secrets"),
		"apps":                listable("deployments", "replicasets"),
		"batch":               listable("cronjobs", "jobs"),
		"coordination.k8s.io": listable("leases"),
		"example.com":         listable("vaults", "widgets"),
		"login.example.com":   {{Name: "tokenrequests", Verbs: []string{"create"}}},
		autopilotGroup:        listable("allowlists"),
	}}
	rules := map[string]string{}
	for _, rule := range webhook.rules() {
		rules[strings.Join(rule.APIGroups, " ")] = strings.Join(rule.Resources, " ")
	}
	require.Equal(t, map[string]string{
		"":                  "configmaps",
		"apps":              "deployments deployments/scale",
		"example.com":       "widgets widgets/scale",
		"auto.gke.io batch": "* */scale",
	}, rules)
}

func TestAWebhookForSomeNamespacesNeedsNoLookupOfANamespace(t *testing.T) {
	served := map[string][]metav1.APIResource{"": {{Name: "namespaces", Verbs: []string{"list"}}}}
	webhook := authorsWebhook{namespaces: []string{"shop", "bank", "shop"}, served: served}.configuration("").Webhooks[0]
	require.Zero(t, *webhook.NamespaceSelector)
	require.Contains(t, webhook.MatchConditions, admissionv1.MatchCondition{Name: "only-namespaces", Expression: `request.namespace in ["bank","shop"]`})
	require.Equal(t, admissionv1.NamespacedScope, *webhook.Rules[0].Scope)
}
