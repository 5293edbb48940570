package wavefront

import (
	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rolloutview"
)

// DescribeLocation is rolloutview.DescribeLocation.
func DescribeLocation(b v1alpha1.Blockage) string { return rolloutview.DescribeLocation(b) }
