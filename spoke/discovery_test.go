package spoke

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/apidiscovery"
)

func servedWith(version schema.GroupVersion, verbs string) []apidiscovery.ServedVersion {
	return []apidiscovery.ServedVersion{{GroupVersion: version, Resources: []metav1.APIResource{{Name: "gears", Verbs: strings.Fields(verbs)}}}}
}

func TestAFailedGroupMayHideWritableTypesUnlessItIsKnownNotTo(t *testing.T) {
	v1, v2 := schema.GroupVersion{Group: "a.io", Version: "v1"}, schema.GroupVersion{Group: "a.io", Version: "v2"}
	for why, c := range map[string]struct {
		seen   []apidiscovery.ServedVersion
		failed schema.GroupVersion
		hides  bool
	}{
		"never seen":                     {nil, v1, true},
		"metrics-server, never seen":     {nil, schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}, false},
		"seen to be read-only":           {servedWith(v1, "get list"), v1, false},
		"seen with nothing to list":      {servedWith(v1, "create"), v1, false},
		"seen to be writable":            {servedWith(v1, "list update"), v1, true},
		"seen without any resource":      {[]apidiscovery.ServedVersion{{GroupVersion: v1}}, v1, true},
		"another version was read-only":  {servedWith(v1, "get list"), v2, true},
		"a definition was being deleted": {servedWith(v1, "delete deletecollection get list watch"), v1, true},
	} {
		catalog := newCatalog(c.seen, nil, &Catalog{})
		require.False(t, catalog.MayHideWritableTypes(c.failed.Group), why)
		for range 2 {
			catalog = newCatalog(nil, sets.New(c.failed), catalog)
			require.Equal(t, []string{c.failed.Group}, catalog.FailedGroups, why)
			require.Equal(t, c.hides, catalog.MayHideWritableTypes(c.failed.Group), why)
		}
	}
}
