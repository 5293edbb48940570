// Package yamledit edits YAML and JSON files as a person would: it rewrites only the values that differ,
// and keeps comments, quotes, indentation and line endings.
//
// Every edited document is parsed again with kubectl's parser and compared with the wanted value. If no edit in place
// gives that value, the document is written from scratch. The file's other documents keep their bytes either way.
package yamledit
