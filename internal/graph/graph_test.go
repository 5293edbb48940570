package graph

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSort(t *testing.T) {
	// Each letter is a node.
	for name, tc := range map[string]struct {
		roots        string
		needs        map[rune]string
		order, cycle string
	}{
		"independent nodes keep their order":     {roots: "cab", order: "cab"},
		"a shared dependency comes first, once":  {roots: "ab", needs: map[rune]string{'a': "c", 'b': "c"}, order: "cab"},
		"a later root moves before its user":     {roots: "ab", needs: map[rune]string{'a': "b"}, order: "ba"},
		"a node that needs itself is a cycle":    {roots: "a", needs: map[rune]string{'a': "a"}, cycle: "aa"},
		"the way into a cycle is not part of it": {roots: "da", needs: map[rune]string{'a': "b", 'b': "c", 'c': "b"}, cycle: "bcb"},
	} {
		order, cycle := Sort([]rune(tc.roots), func(node rune) []rune { return []rune(tc.needs[node]) })
		assert.Equal(t, tc.order, string(order), name)
		assert.Equal(t, tc.cycle, string(cycle), name)
	}
}
