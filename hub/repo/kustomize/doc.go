// Package kustomize renders the kustomizations of a repository in memory, and finds where a change to what they
// produce belongs.
//
// A build reads nothing but regular files of the repository: no network, no plugins, no symlinks. What a kustomization
// takes from elsewhere is left out and reported. The edits are best guesses, which the caller checks by rendering again.
package kustomize
