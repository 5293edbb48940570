package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "tideway.dev", Version: "v1alpha1"}

// AddToScheme registers the kinds of this API.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&Wavefront{}, &WavefrontList{},
		&RolloutApproval{}, &RolloutApprovalList{},
		&ReleaseApproval{}, &ReleaseApprovalList{},
		&Blueprint{}, &BlueprintList{},
		&BundleRelease{}, &BundleReleaseList{},
		&ClusterProvider{}, &ClusterProviderList{},
		&ClusterPolicy{}, &ClusterPolicyList{},
		&CommitRequest{}, &CommitRequestList{},
		&FleetTarget{}, &FleetTargetList{},
		&GitProvider{}, &GitProviderList{},
		&GitTarget{}, &GitTargetList{},
		&ModuleRelease{}, &ModuleReleaseList{},
		&Release{}, &ReleaseList{},
		&WatchRule{}, &WatchRuleList{},
		&ClusterWatchRule{}, &ClusterWatchRuleList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
