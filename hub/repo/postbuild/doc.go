// Package postbuild compares and edits documents that a Flux Kustomization substitutes variables in.
//
// kustomize-controller prints each built object as YAML, runs envsubst over that text, and parses the result. Adapt goes the
// same way from a document to the object, and then carries the live object's changes back into the document's own spelling.
//
// The package guarantees that:
//
//   - A variable in a document is never replaced by its value.
//   - Text that is added to a document comes out of envsubst exactly as the cluster has it.
//   - A field with a variable whose value is hidden is never changed. A change that someone makes to such a field is reported.
//   - A value that Flux has applied never leads to a new definition of a variable, so a commit that Flux has not applied yet stands.
//   - No result and no error holds a variable's value, apart from the new value in a Definition.
package postbuild
