package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The names that belong to holds.
const (
	// HoldUntilAnnotation on a held object has the time at which the hold expires.
	HoldUntilAnnotation = "tideway.dev/hold-until"
	// HeldByAnnotation on a held object is a JSON object. It maps the namespace and name of each GitTarget that holds the
	// object to the time at which that target's hold expires.
	HeldByAnnotation = "tideway.dev/held-by"
	// HoldThroughAnnotation on a held object names the annotation of Flux that the hold has added.
	HoldThroughAnnotation = "tideway.dev/hold-through"
	// HoldManager is the field manager that places and removes holds.
	HoldManager = "tideway-hold"
	// HoldsFinalizer is on a GitTarget while its status lists a hold.
	HoldsFinalizer = "tideway.dev/holds"
)

// MaxHolds is the number of objects that one GitTarget can hold at a time.
const MaxHolds = 200

// HeldObject names an object that the hub keeps Flux from reverting.
type HeldObject struct {
	// +optional
	Group    string `json:"group,omitempty"`
	Version  string `json:"version"`
	Resource string `json:"resource"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`

	// ChangedAt is when the object was last changed by hand.
	ChangedAt metav1.Time `json:"changedAt"`

	// Until is when the hold expires.
	Until metav1.Time `json:"until"`

	// Placed is true once the object carries the hold.
	// +optional
	Placed bool `json:"placed,omitempty"`
}
