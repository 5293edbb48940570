// Package fleet runs real API servers, a real Git server and the real tideway binary on loopback, for the tests, the demo and the
// benchmark.
//
// A test begins with one of three functions, each of which returns a [Fleet]. [For] uses the hub process that the tests of a
// package share. [Alone] lets the test start and stop a hub process of its own. [Fresh] also gives the test a hub cluster that no
// other test uses.
//
// Tests share the API servers, but each test has its own namespaces, its own Git repository ([Repo]) and its own proxy between
// the hub and the spoke ([Link]). A test can therefore break any of these without disturbing other tests.
//
// The clusters have no kubelet, and no controller manager unless a test starts one. A test that needs a healthy workload writes
// the workload's status itself.
package fleet
