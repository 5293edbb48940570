// Package kustomize renders the kustomizations of a repository in memory, and finds the file in which a change
// to a rendered object belongs.
//
// A build reads only regular files of the repository: it uses no network, runs no external plugin and follows no symlink.
// Whatever a kustomization takes from elsewhere is left out of the build, or fails it, and is reported as a problem.
//
// An Editor's edits are best guesses. The caller has to render them, and check that they give the wanted object.
//
// A "root" is a kustomization that is applied as it is, such as an overlay. The "layers" of a build are its root
// and all the bases and components that the root includes.
package kustomize
