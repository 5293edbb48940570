package diff

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func TestHideCredentials(t *testing.T) {
	const live = "metadata: {name: a}\ndata: {mode: fast, password: hunter2}"
	for name, tc := range map[string]struct {
		before, after, diff string
		hidden              bool
	}{
		"no credential":  {before: "data: {mode: slow}", after: "data: {mode: fast}", diff: "+  mode: fast"},
		"a new password": {before: "data: {password: hunter1}", after: live, diff: "+  password: (hidden, changed)", hidden: true},
		"a created one":  {after: live, diff: "+  password: (hidden)", hidden: true},
		"a withheld one": {
			before: "metadata: {name: a, labels: {tideway.dev/withheld: x}}\ndata: {mode: fast, password: (withheld)}", after: live, hidden: true,
		},
		"an encrypted one": {
			before: "metadata: {name: a}\ndata: {mode: fast, password: 'ENC[a]'}\nsops: {encrypted_regex: ^(password)$}", after: live, hidden: true,
		},
	} {
		before, err := manifest.Parse([]byte(tc.before))
		require.NoError(t, err)
		after, err := manifest.Parse([]byte(tc.after))
		require.NoError(t, err)
		before, after, hidden := HideCredentials(before, after)
		shown := Unified(YAML(before), YAML(after))
		require.NotContains(t, YAML(before)+YAML(after), "hunter", name)
		require.Contains(t, shown, tc.diff, name)
		require.Equal(t, tc.diff == "", shown == "", name)
		require.Equal(t, tc.hidden, hidden, name)
	}
}
