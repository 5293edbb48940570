// Package fleet runs real API servers, a real Git server and the real binary on loopback,
// for the tests, the demo and the benchmark.
//
// Tests share the servers and one hub. Each has namespaces, a repository and a link to the spoke of its own,
// so it can break those without disturbing the others.
package fleet
