// Package shard says which replica runs what. A cluster belongs to one shard at a time, and a shard to the one replica
// that holds its lease. The lease also records until when a hub has watched the shard's clusters.
package shard

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"tideway.dev/tideway/api/v1alpha1"
)

// Name names a shard.
type Name string

// Default runs the clusters that name no shard, and the kinds that concern the whole fleet.
const Default Name = v1alpha1.DefaultShard

// Parse validates the name of a shard. The empty name means the default shard.
func Parse(name string) (Name, error) {
	name = cmp.Or(name, string(Default))
	if len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("%q is not a name of up to 63 lowercase letters, digits and dashes", name)
	}
	return Name(name), nil
}

// Wanted returns the shard that the label of a provider, or of a Wavefront, names.
func Wanted(object metav1.Object) Name {
	return cmp.Or(Name(object.GetLabels()[v1alpha1.ShardLabel]), Default)
}

// Of returns the shard that runs a provider now. After the label has changed, that is still the old shard until it
// has handed the cluster over.
func Of(provider *v1alpha1.ClusterProvider) Name {
	return cmp.Or(Name(provider.Status.Shard), Wanted(provider))
}
