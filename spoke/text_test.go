package spoke

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The channels of the compressor must not belong to the synctest bubble that happens to use it first.
var _ = NewText(make([]byte, minCompressedSize)).Bytes()

func TestATextOfAnySizeKeepsItsBytes(t *testing.T) {
	for _, size := range []int{1, minCompressedSize - 1, minCompressedSize, 3 << 20} {
		data := strings.Repeat("x", size)
		text := NewText([]byte(data))
		require.Equal(t, data, string(text.Bytes()))
		require.Equal(t, size, text.Len())
		require.True(t, text.Equal(NewText([]byte(data))))
		require.False(t, text.Equal(NewText([]byte(data[1:]+"y"))))
		require.False(t, text.Equal(Text{}))
	}
}
