package status

import (
	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// InsufficientMemory returns the problem of work that the hub has declined. work continues the words "it declines to".
func InsufficientMemory(work string) *problem.Problem {
	return problem.New(v1alpha1.InsufficientMemoryReason,
		"the hub is near its memory limit, so it declines to %s until there is room: "+
			"give the hub more memory with the chart's resources.limits.memory, or move clusters to another shard", work)
}
