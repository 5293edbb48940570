package blueprint

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestRuleWithoutCredentials(t *testing.T) {
	source := func(spec string) *unstructured.Unstructured { return parseObject(t, "{spec: {"+spec+"}}") }
	for name, c := range map[string]struct {
		live        *unstructured.Unstructured
		changesKind bool
		want        sourceRule
	}{
		"the same URL already gets these credentials": {live: source("url: new, secretRef: {name: a}"), want: writeSource},
		"a new URL must not get the old credentials":  {live: source("url: old, secretRef: {name: a}"), want: keepSource},
		"nor if the old URL has already lost them":    {live: source("url: old"), want: keepSource},
		"nor if the source moves between Git and OCI": {changesKind: true, want: keepSource},
		"a new source might find earlier credentials": {want: writeSourceUnlessSecretExists},
		"so might a source that gains a secretRef":    {live: source("url: new"), want: writeSourceUnlessSecretExists},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, ruleWithoutCredentials("new", "a", c.live, c.changesKind))
		})
	}
}
