package credscan

import (
	"regexp"
	"slices"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

const (
	// Withheld takes the place of a credential in a document that could not be encrypted.
	Withheld = "(withheld)"
	// WithheldLabel marks such a document. Its value is not a valid one for a label, so every API server refuses the
	// document, and no client can apply a placeholder.
	WithheldLabel = "tideway.dev/withheld"

	withheldLabelValue = "credentials are withheld from this document, so it cannot be applied"
)

// IsWithheld reports whether a document has placeholders for its credentials.
func IsWithheld(document manifest.Fields) bool {
	return manifest.Get[manifest.Value](document, "metadata", "labels", WithheldLabel) != nil
}

// MarkWithheld gives a document the WithheldLabel.
func MarkWithheld(document manifest.Fields) {
	manifest.Put(document, manifest.ChildPointer("/metadata/labels", WithheldLabel), withheldLabelValue)
}

// settingName matches the start of a line up to the value of its setting.
var settingName = regexp.MustCompile(`^[ \t]*(?:(?:- |export )?["']?[\w.-]{1,40}["']?[ \t]*(?::[ \t]+|=[ \t]*))?`)

// Mask puts a placeholder into the object that the finding is from. A value of one line is replaced as a whole.
// A longer text loses only the lines with credentials, so that the changes to the rest of a configuration file still show.
func (f Finding) Mask(object manifest.Fields, placeholder string) {
	if !strings.Contains(strings.TrimSpace(f.text), "\n") || slices.Contains(f.spans, span{0, len(f.text)}) {
		manifest.Put(object, f.Pointer, placeholder)
		return
	}
	var masked strings.Builder
	done := 0
	for _, s := range slices.SortedFunc(slices.Values(f.spans), func(a, b span) int { return a.start - b.start }) {
		// done is the end of a masked line, and a span that starts there belongs to that line.
		if s.start > done || masked.Len() == 0 {
			lineStart := strings.LastIndexByte(f.text[:s.start], '\n') + 1
			masked.WriteString(f.text[done:lineStart] + settingName.FindString(f.text[lineStart:s.start]) + placeholder)
		}
		if lastByte := s.end - 1; lastByte >= done {
			done = lastByte + indexAnyOrEnd(f.text[lastByte:], "\n")
		}
	}
	manifest.Put(object, f.Pointer, masked.String()+f.text[done:])
}
