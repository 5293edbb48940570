package wavefront

import (
	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rolloutview"
)

// Explain returns what tideway rollout explain shows for a Wavefront with this status.
func Explain(s v1alpha1.WavefrontStatus, cluster, name string) []v1alpha1.Blockage {
	return rolloutview.OfWavefront(&v1alpha1.Wavefront{Status: s}).Explain(cluster, name)
}
