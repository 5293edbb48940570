package textfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecode(t *testing.T) {
	for name, tc := range map[string]struct{ saved, want string }{
		"plain UTF-8 is unchanged":            {"kéy\r\n", "kéy\r\n"},
		"a UTF-8 mark is dropped":             {"\ufeffkey", "key"},
		"little-endian UTF-16 is converted":   {"\xff\xfek\x00\xe9\x00", "ké"},
		"big-endian UTF-16 is converted":      {"\xfe\xff\x00k\x00\xe9", "ké"},
		"a cut UTF-16 file keeps its start":   {"\xff\xfek\x00e", "k\ufffd"},
		"bytes that are no text stay as is":   {"\x80pass\xff", "\x80pass\xff"},
		"a file shorter than a mark is whole": {"k", "k"},
		"an empty file stays empty":           {"", ""},
	} {
		assert.Equal(t, tc.want, string(Decode([]byte(tc.saved))), name)
	}
}
