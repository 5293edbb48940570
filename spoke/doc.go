// Package spoke reads the member clusters of the fleet: it probes each cluster, discovers its types, and lists and
// watches its objects.
//
// The package gives three guarantees. A cluster that does not answer delays no other, because every cluster has its own
// goroutines, and no method of Fleet or Cluster waits for the network unless it takes a context. Whatever cannot be
// read is reported as unknown, never as absent. And whatever a cluster sends, it takes a bounded part of the hub's memory:
// see limits.go.
//
// # The parts
//
//   - A [Fleet] holds one [Cluster] for each cluster that this replica is connected to.
//   - A Cluster has one connection at a time, and a probe that keeps its [ClusterState] current.
//   - A [Subscription] delivers the objects of one [Type], in the namespaces of a [Scope], to a [StreamHandler].
//   - A typeCache holds the objects of one type for all subscriptions to that type, so that they share its watches.
//   - A stream is one list-and-watch loop that fills a typeCache, for one namespace or for the whole cluster.
//     It polls a type that cannot be watched, and gets each object of a type whose lists are abridged.
//   - A definitionWatch gives the streams of many custom types their defaults, from one watch of the definitions.
//   - The start queue lets only a few clusters run their first lists at the same time.
//   - A [DirectClient] lets the command line read a cluster once, in the same way but without a probe or a watch.
//
// # What multicluster-runtime is used for
//
// multicluster-runtime supplies the contract for a cluster's lifetime, and nothing more. Package providers implements
// its Provider, which engages a cluster together with a context. Fleet implements its Aware, and uses the cluster
// until that context ends. Of the engaged cluster, this package takes only the rest.Config and the HTTP client.
//
// A cancelled context does not say whether the cluster was removed or its credential was rotated. So the provider
// engages the new connection before it cancels the old one, and Fleet ignores the end of a replaced connection.
//
// # Why the watches are our own
//
// The streams use client-go's REST client, but no multicluster controller, informer or Reflector:
//
//   - A multicluster controller's Engage holds one mutex while it waits, without a deadline, for a cluster's cache.
//     One silent cluster would block every cluster that is engaged after it.
//   - An informer belongs to one connection, so each rotation of a credential would list everything again. A stream
//     belongs to the Cluster, and resumes its watch on the next connection.
//   - An informer retries a refused connection without telling its error handler, and HasSynced stays true during an
//     outage. A subscriber has to know which namespaces are current before it treats a missing object as deleted.
//   - An informer keeps decoded objects. A stream keeps each object as the YAML that Git will hold, compressed if
//     it is large, and keeps only the name of a generated object that nobody mirrors.
//   - A Reflector decodes a whole page at once, and adds two goroutines to the two that a watch needs. A stream decodes
//     one item at a time, and skips the items of unwanted namespaces. A cluster has about 200 streams.
//   - The types and namespaces to watch change with the users' rules and with the credential's rights. A typeCache
//     moves between one cluster-wide watch and one watch per namespace without its subscribers having to care.
//
// # What that costs
//
// Because a Cluster outlives its connection, another cluster may answer on the next one. The cluster's identity is
// therefore checked before every list and every watch, at the price of one small request, which the streams of a large
// cluster share.
//
// A cluster that was restored from a backup may accept a resumed watch although it has lost objects. So a watch that
// resumes after an interruption is followed by a list some time later: see relistTimer and stream.beginWatch.
//
// Subscribers get no indexes and no typed objects, and their handlers run under the mutex of the typeCache.
package spoke
