// Package release takes a release from its registry or its source to its cluster: it resolves, renders and applies.
//
// Equal input is rendered once for all who share a namespace and a credential, and for nobody else. What is rendered
// stays in memory, for as long as a release uses it. No error from here shows a value that came from a Secret.
package release
