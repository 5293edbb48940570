// Package folder plans the edits that make a folder describe a cluster. It writes nothing.
//
// A document is found by its identity, wherever it lies, and gets the smallest edit that makes it describe its object.
// Where kustomize is involved, an edit is planned only if rendering again gives that object and changes no other.
// A document is removed only if its object was seen to be deleted, or is missing from a complete list.
// What does not parse is never changed, and neither is anything outside the folder.
package folder
