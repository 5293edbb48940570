// Package hold keeps Flux from reverting the objects whose changes wait in a pull request.
//
// A mirror says which objects should be held (wish.go), and the Keeper places and removes the holds in the background.
// No hold is placed before the GitTarget's stored status lists it, and none leaves that list before it is removed. So a hub
// that starts later can remove every hold, without the Git host and whatever the target's rules select by then.
//
// state.go decides what is to be done, annotations.go how an object has to change for that, and cluster.go does it.
package hold
