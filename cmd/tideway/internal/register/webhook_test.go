package register

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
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
