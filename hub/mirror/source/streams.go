package source

import (
	"fmt"
	"maps"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// SetStreams sets the StreamsRunning condition of a GitTarget or a rule, and returns the counts for its status.streams.
// It covers the types that the view selects, which for a rule are only some of the mirror's types.
func SetStreams(
	object status.Conditioned, provider *v1alpha1.ClusterProvider, view policy.View, catalog *spoke.Catalog, mirrored mirror.Status,
) *v1alpha1.StreamsStatus {
	var (
		counts             v1alpha1.StreamsStatus
		blocked, replaying []string
	)
	routes := view.Routes(catalog)
	beyondRole, inNewGroups := newGroups(routes, mirrored, provider), 0
	for _, route := range routes {
		stream := mirrored.Streams[route.Type.GroupResource()]
		if route.Optional && stream.Forbidden {
			// The type is wanted only if the hub's credentials may read it, so it is not counted at all.
			continue
		}
		switch cause := describeBlocked(route, stream); {
		case cause != "" && beyondRole.Has(route.Type.Group):
			inNewGroups++
		case cause != "":
			blocked = append(blocked, cause)
		case stream.Replaying || !route.Scope.Without(stream.Scope).Empty():
			replaying = append(replaying, route.Type.String())
		default:
			counts.Ready++
		}
	}
	for _, group := range view.Undiscovered(catalog) {
		blocked = append(blocked, fmt.Sprintf("API group %s: its discovery fails", phrase.Line(group)))
	}
	counts.Blocked = clamp.Int32(len(blocked) + inNewGroups)
	counts.Replaying = clamp.Int32(len(replaying))
	counts.Total = counts.Ready + counts.Blocked + counts.Replaying
	counts.Summary = fmt.Sprintf("%d/%d", counts.Ready, counts.Total)

	switch {
	case inNewGroups > 0:
		message := describeNewGroups(beyondRole, provider)
		if len(blocked) > 0 {
			message = "cannot read " + phrase.List(blocked, "; ") + "; " + message
		}
		status.False(object, v1alpha1.StreamsRunningCondition, problem.New(v1alpha1.StreamsBlockedReason, "%s", message))
	case len(blocked) > 0:
		status.False(object, v1alpha1.StreamsRunningCondition, problem.New(v1alpha1.StreamsBlockedReason,
			"cannot read %s; the cluster must serve each type, and let the hub's credentials list and watch it", phrase.List(blocked, "; ")))
	case len(replaying) > 0:
		status.False(object, v1alpha1.StreamsRunningCondition, problem.New(v1alpha1.StreamsReplayingReason,
			"taking a snapshot of %s", phrase.List(replaying, ", ")))
	default:
		status.True(object, v1alpha1.StreamsRunningCondition, "watching "+phrase.Count(int(counts.Ready), "type"))
	}
	return &counts
}

// describeBlocked says where and why a route's type cannot be read. It returns "" if the type can be read in all of the
// route's namespaces.
func describeBlocked(route policy.Route, stream mirror.StreamStatus) string {
	namespaces := slices.DeleteFunc(slices.Sorted(maps.Keys(stream.Blocked)), func(namespace string) bool {
		return namespace != "" && !route.Has(namespace)
	})
	switch {
	case len(namespaces) == 0:
		return ""
	case namespaces[0] == "":
		// The whole cluster is blocked.
		return fmt.Sprintf("%s: %s", route.Type, stream.Blocked[""])
	default:
		return fmt.Sprintf("%s in %s: %s", route.Type, phrase.List(namespaces, ", "), stream.Blocked[namespaces[0]])
	}
}
