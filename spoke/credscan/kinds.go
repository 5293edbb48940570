package credscan

import (
	"tideway.dev/tideway/spoke/manifest"
)

// fieldRule gives a treatment to a field, and to everything below the field.
type fieldRule struct {
	path []string
	how  treatment
}

// credentialFields has, by "Kind.group", the fields that hold credentials under names that do not show it.
// docs/credentials.md has the same table.
var credentialFields = map[string][]string{
	"OAuthClient.oauth.openshift.io":                     {"/secret", "/additionalSecrets"},
	"Route.route.openshift.io":                           {"/spec/tls/key"},
	"OAuth2Client.dex.coreos.com":                        {"/secret"},
	"Password.dex.coreos.com":                            {"/hash"},
	"SigningKey.dex.coreos.com":                          {"/signingKey"},
	"Connector.dex.coreos.com":                           {"/config"},
	"OfflineSessions.dex.coreos.com":                     {"/connectorData"},
	"RefreshToken.dex.coreos.com":                        {"/connectorData"},
	"KeycloakClient.keycloak.org":                        {"/spec/client/secret"},
	"ControllerConfig.machineconfiguration.openshift.io": {"/spec/internalRegistryPullSecret"},
}

// harmlessFields has, by "Kind.group", the fields that look like credentials and are none.
var harmlessFields = map[string][]string{
	"CustomResourceDefinition.apiextensions.k8s.io":           {"/spec/versions"},
	"CompositeResourceDefinition.apiextensions.crossplane.io": {"/spec/versions"},
	"SealedSecret.bitnami.com":                                {"/spec/encryptedData"},
}

// rulesOf returns the rules that the tables have for an object's kind.
func rulesOf(object manifest.Fields) (rules []fieldRule) {
	id, _ := manifest.IdentityOf(object)
	kind := id.GroupKind.String()
	for _, pointer := range credentialFields[kind] {
		rules = append(rules, fieldRule{path: manifest.PointerTokens(pointer), how: always})
	}
	for _, pointer := range harmlessFields[kind] {
		rules = append(rules, fieldRule{path: manifest.PointerTokens(pointer), how: never})
	}
	return rules
}
