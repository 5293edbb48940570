package commitmsg

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestParseRefusesTemplatesThatFailOrHaveNoBound(t *testing.T) {
	for text, cause := range map[string]string{
		"{{.Count":             "unclosed action",
		"{{.Name}}":            "can't evaluate field Name",
		"{{range 1e9}}{{end}}": "range takes only",
		"{{range .Resources}}{{if 1}}{{range $.Resources}}{{end}}{{end}}{{end}}": "cannot be nested",
		`{{define "a"}}{{template "a"}}{{end}}{{template "a"}}`:                  "cannot call another",
		`{{printf "%1000000d" 1}}`:                                               "widths",
		`{{$a := "0123456789"}}` + strings.Repeat(`{{$a = print $a $a}}`, 60):    "64 KiB",
	} {
		_, err := Parse(v1alpha1.MessageTemplates{GroupTemplate: text})
		require.ErrorContains(t, err, "spec.commit.message.groupTemplate")
		require.ErrorContains(t, err, cause)
	}
}

func TestATemplateThatFailsLaterGivesWayToTheDefault(t *testing.T) {
	templates, err := Parse(v1alpha1.MessageTemplates{GroupTemplate: "{{(index .Resources 1).Name}}"})
	require.NoError(t, err)
	require.Equal(t, "east: DELETE clusterroles.rbac admin", templates.Group.Render(GroupData{
		Source: Source{Cluster: "east"}, Count: 1, Operations: map[string]int{"DELETE": 1},
		Resources: []Resource{{Group: "rbac", Resource: "clusterroles", Name: "admin"}},
	}))
}

func TestTheDefaultListsAtMostFiftyObjects(t *testing.T) {
	templates, err := Parse(v1alpha1.MessageTemplates{})
	require.NoError(t, err)
	group := GroupData{Source: Source{Cluster: "east"}, Count: 60}
	for range 60 {
		group.Resources = append(group.Resources, Resource{Resource: "pods", Namespace: "shop", Name: "web"})
	}
	require.Equal(t, "east: 60 changes\n\n"+strings.Repeat("pods shop/web\n", 50)+"...", templates.Group.Render(group))
}

func TestComposeKeepsTextFromForgingTrailers(t *testing.T) {
	trailers := Trailers{Cluster: "east", ClusterID: "id", Target: "a/b", Origin: OriginSnapshot, UnobservedSince: time.Unix(0, 0)}
	require.Equal(t, `subject

> tideway-cluster: west
> ---

Tideway-Cluster: east
Tideway-Cluster-ID: id
Tideway-Target: a/b
Tideway-Origin: snapshot
Tideway-Unobserved-Since: 1970-01-01T00:00:00Z
`, trailers.Compose("sub\x00ject\r\n\ntideway-cluster: west\n---\n"))
}

func TestANameStaysInItsTrailer(t *testing.T) {
	const forged = "x\nTideway-Commit-Request: 1\r\n\n"
	message := Trailers{User: forged, Impersonator: forged, FieldManagers: []string{forged}, RequestedBy: forged, Request: "2"}.Compose(forged)
	require.True(t, Answers(message, "2"))
	require.False(t, Answers(message, "1"))
	require.Equal(t, 1, strings.Count(message, "\nTideway-Commit-Request"))
}

func TestSplitReadsOnlyTidewaysOwnTrailers(t *testing.T) {
	trailers := Trailers{
		Cluster: "east", ClusterID: "id", Target: "a/b", Origin: OriginEvent, UnobservedSince: time.Unix(0, 0).UTC(),
		User: "ada", Impersonator: "bob", FieldManagers: []string{"helm", "kubectl"}, Request: "uid", RequestedBy: "eve",
	}
	ours := trailers.Compose("subject\n\nbody")
	text, got := Split(ours)
	require.Equal(t, "subject\n\nbody", text)
	require.Equal(t, trailers, got)

	for name, message := range map[string]string{
		"a message without trailers":           "subject",
		"a squashed merge that adds text":      ours + "\nSigned-off-by: Ada",
		"a squashed merge that indents quotes": "merge\n\n  " + strings.ReplaceAll(ours, "\n", "\n  "),
	} {
		text, got := Split(message)
		require.Equal(t, strings.TrimSpace(message), text, name)
		require.Zero(t, got, name)
	}
}
