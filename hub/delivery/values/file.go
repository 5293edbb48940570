package values

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"

	"tideway.dev/tideway/internal/textfile"
)

// ReadFile reads values from a CUE, YAML or JSON file that the user names on the command line.
// As with Timoni, the file may wrap its values in a top-level field named values.
func ReadFile(path string) (Values, error) {
	text, err := os.ReadFile(path) //nolint:gosec // The user has named the file.
	if err != nil {
		return nil, err
	}
	var parsed Values
	if strings.EqualFold(filepath.Ext(path), ".cue") {
		parsed, err = parseCUEFile(path, text)
	} else {
		parsed, err = Parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("read the values in %s: %w", path, err)
	}
	return parsed, nil
}

// parseCUEFile returns the file's field values or, if there is no such field, the whole file.
func parseCUEFile(path string, text []byte) (Values, error) {
	file := cuecontext.New().CompileBytes(textfile.Decode(text), cue.Filename(path))
	if inner := file.LookupPath(cue.ParsePath("values")); file.Err() == nil && inner.Exists() {
		file = inner
	}
	asJSON, err := FromCUE(file, "")
	if err != nil {
		return nil, err
	}
	return asMap(asJSON)
}
