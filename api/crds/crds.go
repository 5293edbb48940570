// Package crds holds the generated CustomResourceDefinitions.
package crds

import (
	"embed"
	"fmt"
	"io"
)

//go:embed *.yaml
var files embed.FS

// Write prints every definition as one YAML stream.
func Write(w io.Writer) error {
	entries, err := files.ReadDir(".")
	if err != nil {
		return fmt.Errorf("list the definitions: %w", err)
	}
	for _, entry := range entries {
		definition, err := files.ReadFile(entry.Name())
		if err != nil {
			return fmt.Errorf("read %s: %w", entry.Name(), err)
		}
		if _, err := w.Write(definition); err != nil {
			return fmt.Errorf("write %s: %w", entry.Name(), err)
		}
	}
	return nil
}
