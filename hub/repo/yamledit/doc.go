// Package yamledit changes YAML and JSON files as a person would: only the values that differ get new bytes.
//
// Every result is parsed again with kubectl's parser and compared with what was meant. A document that cannot be
// edited exactly is written anew. Its neighbours keep their bytes either way.
package yamledit
