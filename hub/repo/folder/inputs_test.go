package folder

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke"
)

func TestTheOutsideInputsOfAnOverlayAreItsBaseAndTheSOPSConfiguration(t *testing.T) {
	inputs := newOverlayFolder(t, "prod", "", nil).Index.OutsideInputs()
	require.Subset(t, inputs, []string{"base/kustomization.yaml", "base/web.yaml", ".sops.yaml"})
	require.NotContains(t, inputs, "prod/kustomization.yaml")
	require.NotContains(t, inputs, "test/kustomization.yaml")
}

func TestAPlanDependsOnTheOutsideOverlayThatItHasConsulted(t *testing.T) {
	const patch = "overlay/patch.yaml"
	k := largeKustomization{dir: "app"}
	files := k.files(1)
	files["overlay/kustomization.yaml"] = "resources: [../app]\npatches: [{path: patch.yaml, target: {kind: Job}}]\n"
	files[patch] = "[{op: remove, path: /spec}]\n"
	f := newTestFolder(t, "app", files)
	require.NotContains(t, f.Index.OutsideInputs(), patch)
	require.NotEmpty(t, f.plan(spoke.Update, k.object(0, "replicas: 2", "replicas: 5")).Edits)
	require.Contains(t, f.Index.OutsideInputs(), patch)
}
