package hold

import (
	"time"

	"tideway.dev/tideway/spoke"
)

// Wishes says which objects of a target have a change that Flux has not got from Git yet.
type Wishes struct {
	Objects []Wish
	// Complete is false while the mirror has yet to find its pull requests or to list the cluster, as after a restart.
	// An object that is missing from Objects then keeps its hold until that expires.
	Complete bool
}

// Wish names an object that Flux applies, and that someone has changed by hand.
type Wish struct {
	Type   spoke.Type
	Object *spoke.Object
	// ChangedAt is when the latest of those changes was made.
	ChangedAt time.Time
	// MergedAt is when the mirror saw that the change was merged. It is zero until then. The wish ends some minutes later.
	MergedAt time.Time
	// MergedIn has the tips of the branch that the mirror has seen since MergedAt. Each of those commits has the change.
	MergedIn []string
	// WasFoundHeld is true if the object had a hold when the mirror started. The target's status may have lost that hold.
	WasFoundHeld bool
}
