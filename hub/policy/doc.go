// Package policy decides what a target may see. It denies by default.
//
// Every function is pure. The status of a rule and the streams of a target come from the same Decision,
// so what a status says is what is enforced.
package policy
