package manifest

import "tideway.dev/tideway/internal/admissionapi"

const validatingWebhookType = "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration"

// IsAuthorsWebhook reports whether an object is the configuration of the webhook that tideway join or the agent's chart has
// installed to learn the authors of changes.
func IsAuthorsWebhook(object Fields) bool {
	webhooks := MapsAt(object, "webhooks")
	return typeKey(object) == validatingWebhookType && len(webhooks) == 1 && webhooks[0]["name"] == admissionapi.WebhookName
}

// dropWebhookTokens removes the token of the webhook for authors from a ValidatingWebhookConfiguration of any name,
// and from the copies of the object that tools keep in its annotations.
func dropWebhookTokens(object Fields) {
	if typeKey(object) != validatingWebhookType {
		return
	}
	holders := []Fields{Get[Fields](object, "metadata", "annotations")}
	for _, webhook := range MapsAt(object, "webhooks") {
		holders = append(holders, Get[Fields](webhook, "clientConfig"), Get[Fields](webhook, "clientConfig", "service"))
	}
	for _, holder := range holders {
		for key, value := range holder {
			if text, isText := value.(string); isText {
				holder[key] = admissionapi.WithoutTokens(text)
			}
		}
	}
}
