package flux

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/spoke/manifest"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	fields, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	return &unstructured.Unstructured{Object: fields}
}

func TestASourceFollowsTheRefThatFluxWould(t *testing.T) {
	for ref, want := range map[string]string{
		"": "refs/heads/master", "branch: a, commit: b": "refs/heads/a", "branch: a, tag: b": "refs/tags/b", "tag: b, semver: 1.x": "",
		`semver: 1.x, name: "refs/tags/c^{}"`: "refs/tags/c",
	} {
		require.Equal(t, want, parseSource(parse(t, "spec: {ref: {"+ref+"}}")).Ref, ref)
	}
}

func TestAFailureShowsNoPasswordOfAURL(t *testing.T) {
	s := parseSource(parse(t, `status: {conditions: [{type: Ready, status: "False", message: "unable to clone 'https://bob:p@ss@h/a': no"}]}`))
	require.Equal(t, "unable to clone 'https://h/a': no", s.Failure)
}

func TestANodeWithoutAnArtifactFailsAndOneThatWaitsForAnotherDoesNot(t *testing.T) {
	for reason, want := range map[string]string{"ArtifactFailed": "Source artifact not found", "DependencyNotReady": ""} {
		require.Equal(t, want, parseNode(parse(t, `status: {conditions: [{type: Ready, status: "False", reason: `+reason+`, message: Source artifact not found}]}`)).Failure)
	}
}
