// Package attribution joins what audit events say to the changes that watches deliver.
//
// It names a person only where one request, and no other, can have made a change. Everything else is unresolved:
// a wrong name is worse than none. It keeps small facts in memory, bounded in age and count, and never an object.
package attribution
