package diff

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// objectYAML returns an object named shop/web with one data entry, such as "a: b".
func objectYAML(kind, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata:\n  name: web\n  namespace: shop\ndata:\n  %s\n", kind, data)
}

// brokenYAML cannot be parsed, but mentions the ConfigMap shop/web.
var brokenYAML = objectYAML("ConfigMap", "a: [")

// repoWith returns a repository whose folder "mirror" has one file with this content, or no file for "".
func repoWith(t *testing.T, content string) git.Dir {
	t.Helper()
	repo, err := git.NewPendingPush().Dir(".")
	require.NoError(t, err)
	if content != "" {
		repo, err = repo.With([]git.FileEdit{{Path: "mirror/web.yaml", Content: []byte(content)}})
		require.NoError(t, err)
	}
	return repo
}

func mirrorWith(t *testing.T, content string) Mirror {
	t.Helper()
	contents, err := folder.Read(repoWith(t, content), "mirror")
	require.NoError(t, err)
	return Mirror{Folders: []folder.Manifests{contents}}
}

func TestCompare(t *testing.T) {
	configMap := objectYAML("ConfigMap", "a: b")
	secret := objectYAML("Secret", "a: YQ==")
	for _, c := range []struct {
		name, left, right string
		counts            ComparisonCounts
		states            []DifferenceKind
	}{
		{"equal objects", configMap, configMap, ComparisonCounts{Same: 1}, nil},
		{"a comment is no difference", configMap, "# note\n" + configMap, ComparisonCounts{Same: 1}, nil},
		{"another value", configMap, objectYAML("ConfigMap", "a: c"), ComparisonCounts{Differs: 1}, []DifferenceKind{Differs}},
		{"only on the left", configMap, "", ComparisonCounts{OnlyLeft: 1}, []DifferenceKind{OnlyLeft}},
		{"only on the right", "", configMap, ComparisonCounts{OnlyRight: 1}, []DifferenceKind{OnlyRight}},
		{"an unreadable file is not an absent object", configMap, brokenYAML, ComparisonCounts{}, nil},
		{"equal Secrets are not revealed as equal", secret, secret, ComparisonCounts{Hidden: 1}, nil},
		{"a Secret's other value is not revealed", secret, objectYAML("Secret", "a: Yg=="), ComparisonCounts{Hidden: 1}, nil},
		{"a Secret's other key is a difference", secret, objectYAML("Secret", "b: YQ=="), ComparisonCounts{Differs: 1}, []DifferenceKind{Differs}},
	} {
		t.Run(c.name, func(t *testing.T) {
			differences, counts, err := Compare(t.Context(), mirrorWith(t, c.left), mirrorWith(t, c.right), Filter{})
			require.NoError(t, err)
			require.Equal(t, c.counts, counts)
			var states []DifferenceKind
			for _, difference := range differences {
				states = append(states, difference.State)
			}
			require.Equal(t, c.states, states)
		})
	}
}

func TestClustersAreGroupedByTheirVariantOfAnObject(t *testing.T) {
	common, rare := objectYAML("ConfigMap", "a: b"), objectYAML("ConfigMap", "a: c")
	comparison := NewFleetComparison(ParsePattern("cm/web"), "shop", nil)
	for _, added := range []struct{ cluster, content string }{
		{"central", rare}, {"west", common}, {"east", ""}, {"east", common}, {"north", ""}, {"south", brokenYAML},
	} {
		require.NoError(t, comparison.AddFolder(added.cluster, repoWith(t, added.content), "mirror"))
	}
	variants := comparison.Variants()
	require.Len(t, variants, 2)
	require.Equal(t, []string{"east", "west"}, variants[0].Clusters)
	require.Equal(t, []string{"central"}, variants[1].Clusters)
	require.Equal(t, []string{"north"}, comparison.Missing())
	require.Equal(t, []string{"south"}, comparison.Unknown())
}

func TestAnUnreadableFileIsNeverAMissingObject(t *testing.T) {
	for why, c := range map[string]struct{ east, west string }{
		"the file comes before the first readable one": {brokenYAML, objectYAML("ConfigMap", "a: b")},
		"no cluster has a readable one":                {brokenYAML, ""},
		"only the file's name tells of the object":     {"{[", objectYAML("ConfigMap", "a: b")},
	} {
		comparison := NewFleetComparison(ParsePattern("cm/web"), "shop", nil)
		require.NoError(t, comparison.AddFolder("east", repoWith(t, c.east), "mirror"))
		require.NoError(t, comparison.AddFolder("west", repoWith(t, c.west), "mirror"))
		require.NotContains(t, comparison.Missing(), "east", why)
		require.Equal(t, []string{"east"}, comparison.Unknown(), why)
	}
}

func TestHidingKeepsKeysAndLabelsButNoValue(t *testing.T) {
	parse := func(text string) manifest.Fields {
		fields, err := manifest.Parse([]byte(text))
		require.NoError(t, err)
		return fields
	}
	secret := func(annotation, data string) manifest.Fields {
		return parse(fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: Opaque, data: {%s},
metadata: {name: db, labels: {app: db}, annotations: {copy: %s}}}`, data, annotation))
	}
	require.Equal(t,
		secret("(hidden)", `same: (hidden), edited: "(hidden, changed)", added: (hidden)`),
		HideValues(secret("hunter2", "same: a, edited: c, added: d"), secret("hunter2", "same: a, edited: b")))
}

func TestWhatAFilterSelects(t *testing.T) {
	deployment := ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	pattern := func(text string) Filter { return Filter{Patterns: []Pattern{ParsePattern(text)}} }
	for _, c := range []struct {
		name   string
		filter Filter
		object ObjectRef
		want   bool
	}{
		{"the zero filter selects everything", Filter{}, deployment, true},
		{"a short name", pattern("deploy/web"), deployment, true},
		{"a plural with its group", pattern("Deployments.apps"), deployment, true},
		{"a plural in -ies", pattern("networkpolicies"), ObjectRef{Kind: "NetworkPolicy"}, true},
		{"a name of any kind", pattern("/web"), deployment, true},
		{"another group", pattern("deployment.batch"), deployment, false},
		{"another name", pattern("deploy/api"), deployment, false},
		{"another namespace", Filter{Namespaces: []string{"mall"}}, deployment, false},
		{"a namespace selects its Namespace object", Filter{Namespaces: []string{"shop"}}, ObjectRef{Kind: "Namespace", Name: "shop"}, true},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, c.filter.Matches(c.object.Identity())) })
	}
}
