package policy

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// ListPolicies returns every ClusterPolicy. A cache returns its own copies, so the caller must not change them.
func ListPolicies(ctx context.Context, reader client.Reader) ([]v1alpha1.ClusterPolicy, error) {
	var policies v1alpha1.ClusterPolicyList
	if err := reader.List(ctx, &policies, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the ClusterPolicies: %w", err)
	}
	return policies.Items, nil
}

// LookupTenant returns what Admit needs to know about a namespace of the hub: its labels, and the ClusterPolicies.
func LookupTenant(ctx context.Context, reader client.Reader, name string) (Tenant, []v1alpha1.ClusterPolicy, error) {
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &namespace); err != nil {
		return Tenant{}, nil, fmt.Errorf("get namespace %s: %w", name, err)
	}
	policies, err := ListPolicies(ctx, reader)
	return Tenant{Name: name, Labels: namespace.Labels}, policies, err
}
