package manifest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheTokenOfTheWebhookForAuthorsIsNeverWritten(t *testing.T) {
	for _, clientConfig := range []string{
		`{"url": "https://hub.example.com/tideway-authors/east.eu/hunter2"}`,
		`{"service": {"name": "tideway-agent", "path": "/tideway-authors/east.eu/hunter2"}}`,
	} {
		const text = `{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "copy"},
			"webhooks": [{"name": "authors.tideway.dev", "clientConfig": %s}]}`
		object, err := Decode(fmt.Appendf(nil, text, clientConfig))
		require.NoError(t, err)
		Annotate(object, LastAppliedAnnotation, fmt.Sprintf(text, clientConfig))
		Annotate(object, "example.com/backup", clientConfig)
		_, record := Sanitize(object, nil, nil)
		require.NotContains(t, fmt.Sprint(object, record.String()), "hunter2")
		require.Contains(t, fmt.Sprint(object), "/tideway-authors/east.eu")
		require.True(t, IsAuthorsWebhook(object))
	}
}
