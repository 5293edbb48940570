// Package kustomize renders the kustomizations of a repository in memory, and finds the file in which a change
// to a rendered object belongs.
//
// A build reads only regular files of the repository: it uses no network, runs no external plugin and follows no symlink.
// Whatever a kustomization takes from elsewhere is left out of the build, or fails it, and is reported as a problem.
//
// Kustomize's time grows with the square of the objects, so a large build is rendered in parts. A tracer follows each object
// through the layers to find the entries that may apply to it and the objects that it may depend on. A part is a few objects
// together with those, and kustomize itself renders it. A Renderer caches each part by a digest of its inputs. The result is
// the same as that of the whole build: the tracer errs only toward too much, and if it cannot follow a kustomization, or an
// object comes out under a name that it has not foreseen, the build is rendered whole.
//
// Runs of kustomize in one process go on at the same time. Long runs share a budget of memory, and a run with "openapi" has to be
// the only run. A short run waits for no long run, and a run with "openapi" has to be short.
//
// An Editor's edits are best guesses. The caller has to render them, and check that they give the wanted object.
//
// RenderApplied renders a path as a Flux Kustomization or an Argo CD Application does: with the applier's options merged into
// the path's kustomization, or into a generated kustomization that lists the path's files.
//
// A "root" is a kustomization that is applied as it is, such as an overlay. The "layers" of a build are its root
// and all the bases and components that the root includes.
package kustomize
