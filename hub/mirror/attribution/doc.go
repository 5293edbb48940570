// Package attribution finds the author of a change, by matching the changes that watches deliver with the write
// requests that a cluster's audit events or admission reviews report.
//
// It names a person only if one request, and no other, can have made the change. Every other change is unresolved,
// because a wrong name is worse than none. The package keeps a few fields of each request in memory, limited in age
// and in number, and never keeps an object's content.
package attribution
