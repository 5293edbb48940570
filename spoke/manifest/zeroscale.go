package manifest

import "slices"

// ReplicasPointer points to the replica count of a workload.
const ReplicasPointer = "/spec/replicas"

// zeroScaleEntry stands for a write of zero replicas to the scale subresource. A Scale leaves out a count of zero, so the server
// takes the write for a removal: the count loses its field managers, and the writer gets no entry.
var zeroScaleEntry = managerEntry{subresource: "scale", fields: Fields{"f:spec": Fields{"f:replicas": Fields{}}}}

// scaledToZero reports whether an object has zero replicas, and no field manager has set that count.
func (all managedFields) scaledToZero(object Fields) bool {
	if !Equal(Get[Value](object, "spec", "replicas"), int64(0)) {
		return false
	}
	ownsSpecFields := func(o managerEntry) bool { return len(Get[Fields](o.fields, "f:spec")) > 0 }
	ownsCount := func(o managerEntry) bool { return o.owns("f:spec", "f:replicas") }
	return slices.ContainsFunc(all, ownsSpecFields) && !slices.ContainsFunc(all, ownsCount)
}

// ScaledToZero reports whether the replica count is a zero from the scale subresource. Nothing says who has written it.
func (f LiveFacts) ScaledToZero() bool { return f.LastScale != nil && f.LastScale.Manager == "" }
