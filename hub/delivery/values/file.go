package values

import (
	"fmt"
	"os"
	"path/filepath"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
)

// ReadFile reads the values in a person's own file. As for Timoni, they may stand under the one field values.
func ReadFile(path string) (v Values, _ error) {
	text, err := os.ReadFile(path) //nolint:gosec // The person has named it.
	if err != nil {
		return nil, err
	}
	if filepath.Ext(path) == ".cue" {
		file := cuecontext.New().CompileBytes(text, cue.Filename(path))
		if inner := file.LookupPath(cue.ParsePath("values")); file.Err() == nil && inner.Exists() {
			file = inner
		}
		v, err = file.MarshalJSON()
		if err == nil {
			v, err = Parse(v)
		}
	} else if v, err = Parse(text); len(fieldsOf(v)) == 1 && fieldsOf(fieldsOf(v)["values"]) != nil {
		v = fieldsOf(v)["values"]
	}
	if err != nil {
		return nil, fmt.Errorf("read the values in %s: %w", path, err)
	}
	return v, nil
}
