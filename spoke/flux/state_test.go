package flux

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	fields, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	return &unstructured.Unstructured{Object: fields}
}

func TestASourceFollowsTheRefThatFluxWould(t *testing.T) {
	for why, c := range map[string]struct{ ref, want string }{
		"the default is master":        {"", "refs/heads/master"},
		"a pin does not hide a branch": {"branch: a, commit: b", "refs/heads/a"},
		"a tag beats a branch":         {"branch: a, tag: b", "refs/tags/b"},
		"a range beats a tag":          {"tag: b, semver: 1.x", ""},
		"a name beats a range":         {`semver: 1.x, name: "refs/tags/c^{}"`, "refs/tags/c"},
	} {
		require.Equal(t, c.want, parseSource(parse(t, "spec: {ref: {"+c.ref+"}}")).Ref, why)
	}
}

func TestAPinThatAnyoneElseOwnsIsAHold(t *testing.T) {
	for why, c := range map[string]struct {
		owners []string
		holder string
	}{
		"the Wavefronts alone own it": {[]string{v1alpha1.PinManager}, ""},
		"a person owns it":            {[]string{"kubectl"}, "kubectl"},
		"both own it":                 {[]string{"kubectl", v1alpha1.PinManager}, "kubectl"},
		"the owner is not recorded":   {nil, "unknown"},
	} {
		var entries []string
		for _, owner := range c.owners {
			entries = append(entries, fmt.Sprintf(`{manager: %s, fieldsV1: {"f:spec": {"f:ref": {"f:commit": {}}}}}`, owner))
		}
		s := parseSource(parse(t, "{metadata: {managedFields: ["+strings.Join(entries, ", ")+"]}, spec: {ref: {commit: a}}}"))
		require.Equal(t, c.holder, s.Holder, why)
		require.Equal(t, c.holder == "", s.PinnedByWavefront, why)
	}
}

func TestAFailureShowsNoPasswordOfAURL(t *testing.T) {
	s := parseSource(parse(t, `status: {conditions: [{type: Ready, status: "False", message: "unable to clone 'https://bob:p@ss@h/a': no"}]}`))
	require.Equal(t, "unable to clone 'https://h/a': no", s.Failure)
}

func TestWhenANodeCountsAsFailed(t *testing.T) {
	const failedBefore = "history: [{lastReconciledStatus: HealthCheckFailed}], "
	for why, c := range map[string]struct {
		history, ready string
		failed         bool
	}{
		"it has no artifact":         {ready: `status: "False", reason: ArtifactFailed, message: Source artifact not found`, failed: true},
		"it waits for a dependency":  {ready: `status: "False", reason: DependencyNotReady`},
		"Flux reconciles it":         {ready: `status: Unknown`},
		"Flux retries a failure":     {history: failedBefore, ready: `status: Unknown`, failed: true},
		"an earlier spec has failed": {ready: `status: "False", reason: BuildFailed, observedGeneration: 1`},
	} {
		n := parseNode(parse(t, "status: {"+c.history+"conditions: [{type: Ready, "+c.ready+"}]}"))
		require.Equal(t, c.failed, n.Failure != "", why)
	}
}
