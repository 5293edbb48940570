package manifest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDefaultsThatMultiplyAreLeftOut(t *testing.T) {
	nested := func(depth, versions int) Fields {
		node := Fields{"type": "object"}
		for range depth {
			node = Fields{"properties": Fields{"a": Fields{"items": node, "default": slices.Repeat(List{Fields{}}, 10)}}}
		}
		version := Fields{"name": "v1", "schema": Fields{"openAPIV3Schema": node}}
		return Fields{"spec": Fields{"versions": slices.Repeat(List{version}, versions)}}
	}
	require.Greater(t, SchemaOf(nested(3, 1), "v1").Size(), int64(1000*mapOverhead))
	require.Nil(t, SchemasOf(nested(12, 1)))
	require.Nil(t, SchemasOf(nested(3, 1000)), "the versions share the limit")
}
