package manifest

import (
	"slices"
	"strings"

	"tideway.dev/tideway/internal/admissionapi"
)

// isAuthorsWebhook reports whether an object is the configuration of the webhook that tideway join or the agent's chart has
// installed to learn the authors of changes. Anyone can use the names, so a webhook that can refuse a write or receive a Secret
// does not count, and stays in the record.
func isAuthorsWebhook(object Fields) bool {
	if typeKey(object) != "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration" {
		return false
	}
	webhooks := MapsAt(object, "webhooks")
	if len(webhooks) != 1 || !strings.HasPrefix(Get[string](object, "metadata", "name"), "tideway-") {
		return false
	}
	webhook := webhooks[0]
	address := Get[string](webhook, "clientConfig", "url") + Get[string](webhook, "clientConfig", "service", "path")
	return webhook["name"] == admissionapi.WebhookName && strings.Contains(address, admissionapi.Path) &&
		webhook["failurePolicy"] == "Ignore" && !slices.ContainsFunc(MapsAt(webhook, "rules"), matchesSecrets)
}

// matchesSecrets reports whether a rule of a webhook covers Secrets.
func matchesSecrets(rule Fields) bool {
	hasAny := func(key string, wanted ...string) bool {
		return slices.ContainsFunc(Get[List](rule, key), func(item Value) bool {
			text, _ := item.(string)
			return slices.Contains(wanted, text)
		})
	}
	return hasAny("apiGroups", "", "*") && hasAny("resources", "secrets", "secrets/*", "*", "*/*")
}
