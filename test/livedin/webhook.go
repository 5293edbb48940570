package livedin

import (
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
)

// injectSidecar is a mutating webhook that appends the container "proxy" to a Pod, or to the template of a Deployment.
func injectSidecar(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	podSpec := "/spec"
	if review.Request.Kind.Kind == "Deployment" {
		podSpec = "/spec/template/spec"
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
		Patch: fmt.Appendf(nil, `[{"op": "add", "path": "%s/containers/-", "value": {"name": "proxy", "image": "proxy:1"}}]`, podSpec),
	}
	review.Request = nil
	// If the answer is lost, the API server fails the request.
	_ = json.NewEncoder(w).Encode(review)
}
