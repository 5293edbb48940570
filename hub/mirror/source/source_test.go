package source

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

func TestATargetSeesNothingOfAClusterThatItMayNotUse(t *testing.T) {
	denied := TargetCluster{Denied: problem.New(v1alpha1.ClusterProviderNotFoundReason, "ClusterProvider east does not exist")}
	require.Zero(t, denied.View(nil))
}
