package manifest

import (
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
)

// FluxSwitch is an annotation with which Flux leaves a live object alone.
type FluxSwitch struct{ Key, Value string }

// Each of these switches keeps a Kustomization from applying, pruning and checking an object.
var (
	ReconcileDisabled = FluxSwitch{Key: "kustomize.toolkit.fluxcd.io/reconcile", Value: "disabled"}
	ApplyIgnored      = FluxSwitch{Key: "kustomize.toolkit.fluxcd.io/ssa", Value: "Ignore"}
)

// FluxSwitches are the switches that a hold can use, with the preferred one first.
var FluxSwitches = []FluxSwitch{ReconcileDisabled, ApplyIgnored}

// IsOn reports whether an object has the switch. Flux ignores the case of the value.
func (s FluxSwitch) IsOn(object Fields) bool {
	return strings.EqualFold(Get[string](object, "metadata", "annotations", s.Key), s.Value)
}

// HoldAnnotations are the annotations in which a hold keeps its own state.
var HoldAnnotations = []string{v1alpha1.HeldByAnnotation, v1alpha1.HoldUntilAnnotation, v1alpha1.HoldThroughAnnotation}

// SwitchOfHold returns the switch that a hold has put on a live object. A switch that a person has set is not a hold's,
// even if a hold had set the same switch before.
func SwitchOfHold(object Fields) (_ FluxSwitch, found bool) {
	for _, s := range FluxSwitches {
		if s.IsOn(object) && s.belongsToHold(object) {
			return s, true
		}
	}
	return FluxSwitch{}, false
}

// belongsToHold reports whether nobody has set a switch on purpose. A writer that has set the switch together with
// HoldThroughAnnotation has only copied a held object, as kubectl rollout undo does from a ReplicaSet.
func (s FluxSwitch) belongsToHold(object Fields) bool {
	applied, _ := Decode([]byte(Get[string](object, "metadata", "annotations", LastAppliedAnnotation)))
	if s.IsOn(applied) && !s.isNamedByHold(applied) {
		return false
	}
	setByHold := s.isNamedByHold(object)
	for _, o := range managedFieldsOf(object) {
		switch {
		case !o.owns("f:metadata", "f:annotations", "f:"+s.Key):
		case o.manager == v1alpha1.HoldManager:
			setByHold = true
		case !o.owns("f:metadata", "f:annotations", "f:"+v1alpha1.HoldThroughAnnotation):
			return false
		}
	}
	return setByHold
}

func (s FluxSwitch) isNamedByHold(object Fields) bool {
	return Get[string](object, "metadata", "annotations", v1alpha1.HoldThroughAnnotation) == s.Key
}

// dropHold removes a hold and its entry in managedFields from a live object, so that the object is as it would be without the hold.
func dropHold(object Fields) {
	metadata := Get[Fields](object, "metadata")
	annotations := Get[Fields](metadata, "annotations")
	if s, found := SwitchOfHold(object); found {
		delete(annotations, s.Key)
	}
	for _, key := range HoldAnnotations {
		delete(annotations, key)
	}
	isOfHold := func(entry Value) bool {
		fields, _ := entry.(Fields)
		return fields["manager"] == v1alpha1.HoldManager
	}
	if entries := Get[List](metadata, "managedFields"); slices.ContainsFunc(entries, isOfHold) {
		metadata["managedFields"] = slices.DeleteFunc(entries, isOfHold)
	}
}
