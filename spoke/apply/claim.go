package apply

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/spoke/manifest"
)

// Claim is an object that an owner wants to apply, and that was found to belong to no other owner. InventoryClient.Claim returns it.
type Claim struct{ object *desiredObject }

// ID identifies the claimed object.
func (c Claim) ID() ResourceID { return c.object.ResourceID }

// Live returns the object as it was last read or applied, or nil if the object does not exist.
func (c Claim) Live() *unstructured.Unstructured { return c.object.live }

// NeedsApply reports whether the live object is missing or differs from the desired object. It makes no request.
func (c Claim) NeedsApply() bool {
	return c.object.live == nil || !containsFields(c.object.live.Object, c.object.desired.Object)
}

// containsFields reports whether live has every field of desired, with the same value.
// A map in live may have further keys, such as defaults, but a list must have the same length.
func containsFields(live, desired manifest.Value) bool {
	switch desired := desired.(type) {
	case manifest.Fields:
		fields, _ := live.(manifest.Fields)
		for key, value := range desired {
			if !containsFields(fields[key], value) {
				return false
			}
		}
		return true
	case manifest.List:
		list, _ := live.(manifest.List)
		return slices.EqualFunc(list, desired, containsFields)
	default:
		return manifest.Equal(live, desired)
	}
}

// appliedDigest returns the digest that a claimed object is annotated with. containsFields cannot see that a field has been
// removed from the desired object, but it does see that this annotation has changed.
// The digest covers a Secret's keys and not its values, so that no password can be guessed from the annotation.
func appliedDigest(desired *unstructured.Unstructured) string {
	public := desired.DeepCopy()
	if utils.IsSecret(public) {
		data := manifest.Get[manifest.Fields](public.Object, "data")
		for key := range data {
			data[key] = ""
		}
	}
	// An unstructured object holds only JSON values, so marshalling cannot fail.
	text, _ := json.Marshal(public)
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}
