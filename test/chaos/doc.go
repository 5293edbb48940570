// Package chaos runs a random workload on several spokes while it injects faults, and then has package check judge
// the repository. A seed fixes every step and every fault, but not how the processes interleave. It needs Linux.
package chaos
