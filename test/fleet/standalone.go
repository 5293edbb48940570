package fleet

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Standalone returns a fleet for a package that does not call Main, and so starts none of the shared servers.
// Its hub cluster has the chart with the given values in YAML. The test starts the hub, and adds a spoke with
// UsePrivateSpoke or UseAuditedSpoke. The name is the caller's, so that it can be the same in every run.
//
// Only one such fleet may exist at a time, so the test must not be parallel.
func Standalone(t *testing.T, name, values string) *Fleet {
	t.Helper()
	var err error
	shared.binary, err = BuildTideway(t.Context(), t.TempDir())
	require.NoError(t, err)

	f := &Fleet{Name: name, Repo: NewRepo(t), t: t, dir: t.TempDir()}
	f.Hub = f.NewSpoke()
	f.Link = NewLink(t, f.Hub.Cluster)
	_, err = f.Hub.InstallHub(t.Context(), values)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() && f.Operator != nil {
			t.Log(f.Operator.Log())
		}
	})
	return f
}
