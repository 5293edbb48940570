package flux

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

func parseAs(t *testing.T, kind schema.GroupKind, text string) *unstructured.Unstructured {
	t.Helper()
	fields, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(kind.WithVersion("v1"))
	return object
}

func TestASourceFollowsTheRefThatFluxWould(t *testing.T) {
	for why, c := range map[string]struct{ ref, want string }{
		"the default is master":        {"", "refs/heads/master"},
		"a pin does not hide a branch": {"branch: a, commit: b", "refs/heads/a"},
		"a tag beats a branch":         {"branch: a, tag: b", "refs/tags/b"},
		"a tag beats a range":          {"tag: b, semver: 1.x", "refs/tags/b"},
		"a range beats a branch":       {"branch: a, semver: 1.x", ""},
		"a name beats a range":         {`semver: 1.x, name: "refs/tags/c^{}"`, "refs/tags/c"},
	} {
		require.Equal(t, c.want, parseSource(parseAs(t, gitRepositoryKind, "spec: {ref: {"+c.ref+"}}")).Ref, why)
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
		s := parseSource(parseAs(t, gitRepositoryKind, "{metadata: {managedFields: ["+strings.Join(entries, ", ")+"]}, spec: {ref: {commit: a}}}"))
		require.Equal(t, c.holder, s.Holder, why)
		require.Equal(t, c.holder == "", s.PinnedByWavefront, why)
	}
}

func TestAFailureShowsNoPasswordOfAURL(t *testing.T) {
	s := parseSource(parseAs(t, gitRepositoryKind, `status: {conditions: [{type: Ready, status: "False", message: "unable to clone 'https://bob:p@ss@h/a': no"}]}`))
	require.Equal(t, "unable to clone 'https://h/a': no", s.Failure)
}

func TestWhichSourcesCanBePinned(t *testing.T) {
	for why, c := range map[string]struct {
		kind, spec, ref string
	}{
		"a branch with a verified HEAD":  {"GitRepository", "ref: {branch: a}, verify: {mode: HEAD}", "refs/heads/a"},
		"a verified tag":                 {"GitRepository", "ref: {tag: a}, verify: {mode: Tag}", ""},
		"a verified tag and HEAD":        {"GitRepository", "ref: {tag: a}, verify: {mode: TagAndHEAD}", ""},
		"a range of Git tags":            {"GitRepository", "ref: {semver: 1.x}", ""},
		"a ref outside the branches":     {"GitRepository", "ref: {name: refs/pull/1/head}", ""},
		"a name beside another branch":   {"GitRepository", "ref: {name: refs/heads/a, branch: b}", ""},
		"the default tag of an artifact": {"OCIRepository", "", "tag:latest"},
		"a range beats a tag":            {"OCIRepository", "ref: {tag: a, semver: 1.x}", "semver:1.x"},
		"a filtered range":               {"OCIRepository", "ref: {semver: 1.x, semverFilter: rc}", ""},
		"a Bucket":                       {"Bucket", "", ""},
		"an ExternalArtifact":            {"ExternalArtifact", "", ""},
	} {
		s := parseSource(parseAs(t, sourceKind(c.kind), "spec: {"+c.spec+"}"))
		require.Equal(t, c.ref, s.Ref, why)
		require.Equal(t, c.ref == "", s.Unpinnable != "", why)
	}
}

func TestAnOCIRepositoryIsPinnedByDigest(t *testing.T) {
	object := applyConfiguration(PinWrite{Source: "OCIRepository/flux/app", Commit: "sha256:1"})
	object.Object["status"] = manifest.Fields{"artifact": manifest.Fields{"revision": "v1@sha256:1"}}
	s := parseSource(object)
	require.Equal(t, []string{"OCIRepository/flux/app", "sha256:1", "sha256:1"}, []string{s.Name, s.Pin, s.Fetched})
}
