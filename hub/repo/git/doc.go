// Package git serializes the writes to one branch.
// A change counts as recorded only once the remote has accepted it, and history is only added to.
//
// There is no work tree and no history: a worker holds the tip's trees in memory, builds commits on them,
// and sends a pack of the new objects alone. A push therefore costs what the change costs.
//
// The providers of one branch share the worker's copy of the tip. Each turn starts by asking the host for the tip
// with that provider's own credentials, so a writer only ever plans on a commit that the host has offered to it.
//
// History is for readers, who have a Log of their own: an Archive fetches one, and a checkout has one.
package git
