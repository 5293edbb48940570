package memory

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupV1Unlimited is below the number with which cgroup v1 says "no limit", and above any real limit.
const cgroupV1Unlimited = 1 << 60

// ContainerLimit returns the lowest memory limit of this process's cgroup and of its ancestors, or 0 if none can be read.
// root is the root of the file system.
func ContainerLimit(root fs.FS) (limit int64) {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		// A line has the form hierarchy:controllers:path. The line of cgroup v2 names no controllers.
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) < 3:
		case fields[1] == "":
			limit = lower(limit, lowestLimit(root, "sys/fs/cgroup", fields[2], "memory.max"))
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			limit = lower(limit, lowestLimit(root, "sys/fs/cgroup/memory", fields[2], "memory.limit_in_bytes"))
		}
	}
	return limit
}

// lowestLimit reads a file in a cgroup and in each of its ancestors. It skips the cgroups that are missing, because a
// container may have its own cgroup mounted in place of the whole hierarchy.
func lowestLimit(root fs.FS, mount, cgroup, file string) (limit int64) {
	for dir := path.Clean("/" + cgroup); ; dir = path.Dir(dir) {
		text, _ := fs.ReadFile(root, path.Join(mount, dir, file))
		if value, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && value < cgroupV1Unlimited {
			limit = lower(limit, value)
		}
		if dir == "/" {
			return limit
		}
	}
}

// lower returns the lower of two limits, of which 0 means no limit.
func lower(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
