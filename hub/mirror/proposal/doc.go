// Package proposal describes the pull requests of a GitTarget: their branches, their titles and texts, and how their files are
// merged with later commits of the base. It does no I/O.
//
// All that the hub knows about a pull request is on the Git host, so a hub that starts needs nothing else. The name of a branch
// says for which target and author it is. The trailers of its commits say what it proposes. A comment in the pull request's
// text says which changes the cluster has lost again, and outlives the branch to say which states have been proposed.
package proposal
