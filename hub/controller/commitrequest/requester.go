package commitrequest

import (
	"context"
	"fmt"

	"github.com/fluxcd/pkg/runtime/conditions"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// checkRequester decides whether spec.requestedBy can be trusted, and records that in the AuthorAttributed condition.
// The decision is made once for each request.
func (r *Reconciler) checkRequester(ctx context.Context, request *v1alpha1.CommitRequest) error {
	const condition = v1alpha1.AuthorAttributedCondition
	if conditions.Has(request, condition) {
		return nil
	}
	if !r.CaptureRequester {
		status.False(request, condition, problem.New(v1alpha1.AuthorCaptureDisabledReason,
			"the hub's admission webhook is off, so the requester is not known"))
		return nil
	}
	requester, err := verifiedRequester(ctx, r.APIReader, request)
	if err != nil {
		return fmt.Errorf("look for the admission policy: %w", err)
	}
	if requester == "" {
		status.False(request, condition, problem.New(v1alpha1.CommitterFallbackReason,
			"admission has not recorded the requester: was the hub running when the request was created?"))
	} else {
		status.Set(request, condition, metav1.ConditionTrue, v1alpha1.AttributedFromAdmissionReason, "admission has recorded the requester")
	}
	return nil
}

// verifiedRequester returns spec.requestedBy if the API server has checked that name, and otherwise "".
//
// The check is the chart's ValidatingAdmissionPolicy. Unless both the policy and its binding are older than the request,
// the request's creator could have written any name.
func verifiedRequester(ctx context.Context, live client.Reader, request *v1alpha1.CommitRequest) (string, error) {
	policy := &admissionregistrationv1.ValidatingAdmissionPolicy{}
	binding := &admissionregistrationv1.ValidatingAdmissionPolicyBinding{}
	for _, object := range []client.Object{policy, binding} {
		if err := live.Get(ctx, client.ObjectKey{Name: v1alpha1.RequesterAdmissionName}, object); err != nil {
			return "", client.IgnoreNotFound(err)
		}
		if !object.GetCreationTimestamp().Time.Before(request.CreationTimestamp.Time) {
			return "", nil
		}
	}
	return request.Spec.RequestedBy, nil
}
