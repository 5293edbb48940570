// Package chaos runs a random workload on several spokes while it injects faults, and then uses package check to verify that the
// repository keeps Tideway's promises. A seed fixes every step and every fault, but not how the processes interleave. The tests
// need Linux.
package chaos
