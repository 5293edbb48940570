package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTidewaysOwnWebhookIsKeptOutOfTheMirror(t *testing.T) {
	const installed = `metadata: {name: tideway-east, ` + applied + `}
webhooks:
- name: authors.tideway.dev
  failurePolicy: Ignore
  clientConfig: {url: "https://hub.example.com/tideway-authors/east/token"}
  rules: [{apiGroups: [""], resources: [configmaps]}, {apiGroups: [apps], resources: ["*"]}]
`
	own := Origin{Generated: true, Runtime: true, NeverMirrored: true}
	for why, c := range map[string]struct {
		from, to string
		want     Origin
	}{
		"a joined cluster's":      {"", "", own},
		"an agent's":              {`url: "https://hub.example.com/tideway-authors/east/token"`, "service: {path: /tideway-authors/east/token}", own},
		"a copy":                  {"tideway-east", "copy", Origin{}},
		"another path":            {"tideway-authors", "collect", Origin{}},
		"it can refuse a write":   {"Ignore", "Fail", Origin{}},
		"it receives Secrets":     {"configmaps", "secrets", Origin{}},
		"it receives every group": {"apps", `"*"`, Origin{}},
		"it has a second webhook": {"webhooks:", "webhooks:\n- name: other.example.com", Origin{}},
	} {
		object := objectOf(t, "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration", strings.Replace(installed, c.from, c.to, 1))
		require.Equal(t, c.want, OriginOf(object), why)
	}
}
