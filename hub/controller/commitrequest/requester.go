package commitrequest

import (
	"context"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// requesterOf returns who has created a request, or "" if the API server has not vouched for that.
func requesterOf(ctx context.Context, live client.Reader, request *v1alpha1.CommitRequest) (string, error) {
	for _, guard := range []client.Object{&admissionregistrationv1.ValidatingAdmissionPolicy{}, &admissionregistrationv1.ValidatingAdmissionPolicyBinding{}} {
		if err := live.Get(ctx, client.ObjectKey{Name: v1alpha1.RequesterAdmissionName}, guard); err != nil {
			return "", client.IgnoreNotFound(err)
		}
		if !guard.GetCreationTimestamp().Time.Before(request.CreationTimestamp.Time) {
			return "", nil
		}
	}
	return request.Spec.RequestedBy, nil
}
