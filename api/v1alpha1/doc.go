// Package v1alpha1 holds the kinds of the API group tideway.dev.
// Their schemas do the validation; the package has no logic.
//
// +kubebuilder:object:generate=true
// +groupName=tideway.dev
package v1alpha1
