// Package policy decides what a GitTarget may see on a cluster, and who may deliver to that cluster. It denies by default.
//
// Every decision is a pure function, and only lookup.go reads the hub's objects. The status of a rule and the streams
// of a target come from the same Decision, so what a status says is what is enforced.
package policy
