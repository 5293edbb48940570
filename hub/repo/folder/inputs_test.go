package folder

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheOutsideInputsOfAnOverlayAreItsBaseAndTheSOPSConfiguration(t *testing.T) {
	inputs := newOverlayFolder(t, "prod", "", nil).Index.OutsideInputs()
	require.Subset(t, inputs, []string{"base/kustomization.yaml", "base/web.yaml", ".sops.yaml"})
	require.NotContains(t, inputs, "prod/kustomization.yaml")
	require.NotContains(t, inputs, "test/kustomization.yaml")
}
