// Package delivery holds what the reconcilers that write to spokes have in common: finding an object's ClusterProvider
// and shard, checking that the object may write to the cluster, the finalizer, and the conditions for a problem.
//
// ClusterAccess.Connect returns a destination only if policy admits the object's namespace and the cluster is known to
// be the one that the ClusterProvider has recorded. Nothing in this package sends a request to a spoke.
// No reconciler fetches or evaluates anything for a namespace that may not deliver.
//
// The packages beneath this one do the work itself. Package rollout decides which cluster gets a change when.
package delivery
