package kustomize

import (
	"bytes"
	"io"
	"log"
)

func init() {
	// Kustomize writes to the standard logger, and has no option for another.
	log.SetOutput(logFilter{log.Writer()})
}

// logFilter drops what kustomize logs about "vars" and "sortOptions", and passes on every other message.
type logFilter struct{ next io.Writer }

func (f logFilter) Write(message []byte) (int, error) {
	// Each part would log the variables that only other parts use.
	isUnused := bytes.Contains(message, []byte("well-defined vars that were never replaced"))
	// This message quotes the variable's value, which can be the data of a Secret.
	isNotScalar := bytes.Contains(message, []byte("MakePrimitiveReplacer: bad replacement"))
	// This message is about a flag of kustomize's own command.
	isAboutOrder := bytes.Contains(message, []byte("Sorting order is set both in"))
	if isUnused || isNotScalar || isAboutOrder {
		return len(message), nil
	}
	return f.next.Write(message)
}
