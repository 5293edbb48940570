// Package document finds the Kubernetes objects in the YAML and JSON files of a repository, and collects edits to those files.
//
// Whatever cannot be parsed is reported as a FileProblem with a file and a line. An invalid document does not
// hide the other documents of its file. The package writes nothing: an EditSet only returns the new contents.
package document
