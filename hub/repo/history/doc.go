// Package history reads from Git who has changed which object, and when.
//
// It keeps nothing that Git does not have. A commit is seen through the folders that the caller names, so nothing
// outside them shows, and it is told in objects and not in files, so no value of a sensitive one does.
package history
