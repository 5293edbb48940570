// Package yamledit edits YAML and JSON files as a person would: it rewrites only the values that differ,
// and keeps comments, anchors, quotes, indentation and line endings.
//
// Every edited document is parsed again with kubectl's parser and compared with the wanted value. If no edit in place
// gives that value, the document is written from scratch, unless that would lose aliases or the comments that other tools go by.
// The file's other documents keep their bytes either way.
package yamledit
