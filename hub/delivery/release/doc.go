// Package release takes a ModuleRelease or a Release from its registry or source to its cluster.
// The Builder resolves and renders the module. The Deployer runs the jobs that apply the result, through package apply.
//
// Releases with equal input share one rendering, but only if they are in the same hub namespace and use the same registry
// credentials. A rendering is kept in memory only, for as long as a release uses it.
// No error from this package shows a value that came from a Secret.
package release
