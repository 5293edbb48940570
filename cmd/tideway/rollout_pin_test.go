package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/flux"
)

func TestHowASourceIsNamed(t *testing.T) {
	for argument, want := range map[string]string{
		"flux/app":               "flux/app",
		"GitRepository/flux/app": "flux/app",
		"ocirepository/flux/app": "OCIRepository/flux/app",
		"Bucket/flux/app":        "",
		"app":                    "",
		"flux/":                  "",
	} {
		name, err := parseSourceArgument(argument)
		require.Equal(t, want, name, argument)
		require.Equal(t, want == "", err != nil, argument)
	}
}

func TestAPinHasToSuitItsSource(t *testing.T) {
	commit, digest := strings.Repeat("a", 40), "sha256:"+strings.Repeat("a", 64)
	git, oci := &flux.Source{Name: "flux/app"}, &flux.Source{Name: "OCIRepository/flux/app"}
	require.NoError(t, checkPin(git, commit))
	require.NoError(t, checkPin(oci, digest))
	require.Error(t, checkPin(git, digest))
	require.Error(t, checkPin(oci, commit))
	require.Error(t, checkPin(&flux.Source{Name: "flux/app", PinWouldStall: true}, commit))
}
