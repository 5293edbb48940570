package apply

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/api/v1alpha1"
)

// Amend returns a claim on the same object with another desired content, for an owner whose choice of content depends on the
// live object. It adds Tideway's annotations to desired, and makes no request.
func (c *InventoryClient) Amend(claim Claim, desired *unstructured.Unstructured) (Claim, error) {
	if err := normalize(desired, c.run.owner); err != nil {
		return Claim{}, err
	}
	desired.SetAnnotations(labels.Merge(desired.GetAnnotations(), labels.Set{v1alpha1.AppliedAnnotation: appliedDigest(desired)}))
	object := *claim.object
	object.desired = desired
	return Claim{object: &object}, nil
}
