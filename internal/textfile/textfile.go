// Package textfile reads the text files that people save, such as keys and kubeconfigs.
package textfile

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text of a file without its byte order mark, and converts UTF-16 with such a mark to UTF-8.
// Windows editors write the mark, and PowerShell writes UTF-16. Any other content is returned unchanged.
func Decode(content []byte) []byte {
	// The decoders replace what they cannot read, so there is no error to report.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text
}
