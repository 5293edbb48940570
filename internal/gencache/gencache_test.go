package gencache

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACacheKeepsWhatIsUsedAndStaysWithinItsSize(t *testing.T) {
	cache := New[int](100, func(size int) int { return size })
	cache.Put(0, 10)
	for key := 1; key < 50; key++ {
		cache.Put(key, 10)
		_, found := cache.Get(0)
		require.True(t, found)
		require.LessOrEqual(t, len(cache.young)+len(cache.old), 10)
	}
	cache.Put(-1, 51)
	_, found := cache.Get(-1)
	require.False(t, found)
}
