package gittarget

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/memory"
)

// admit asks whether the hub has the memory for a target's watches. Until it has, admit takes the cluster's types out of the
// observation. The mirror then waits as it does for a cluster that has not answered yet, and so deletes nothing.
//
// A target that has been admitted stays so for as long as it has its cluster, whatever happens to its rules.
func (r *Reconciler) admit(target *v1alpha1.GitTarget, seen *observation) {
	name := client.ObjectKeyFromObject(target).String()
	switch {
	case !seen.hasMirror() || seen.Catalog == nil || target.Spec.Suspend:
		r.Gate.Release(name)
		return
	case len(seen.view.Selections) == 0 && !r.Gate.Has(name):
		// The target watches nothing, so it would pass for a cheap one, and its rules could then bring any amount.
		return
	}
	verdict := r.Gate.Admit(memory.Request{Name: name, Cluster: seen.Provider.Name, Created: target.CreationTimestamp.Time})
	if verdict != memory.Admitted {
		seen.Catalog = nil
	}
	if verdict == memory.Declined {
		seen.declined = status.InsufficientMemory("start this target")
	}
}
