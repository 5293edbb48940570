package rolloutview

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
)

// NewApproval returns the RolloutApproval or the ReleaseApproval that records a user's request for one revision.
func (v View) NewApproval(request Request, target Target, user string) client.Object {
	metadata := v.approvalMetadata(request, target)
	name := v1alpha1.ObjectName(v.Name)
	action := request.Action
	if action == v1alpha1.ActionApprove {
		// Approve is the default, and the only action of a hub whose schema has no such field.
		action = ""
	}
	if v.Kind == v1alpha1.WavefrontKind {
		return &v1alpha1.RolloutApproval{ObjectMeta: metadata, Spec: v1alpha1.RolloutApprovalSpec{
			WavefrontRef: v1alpha1.WavefrontReference{Name: name},
			Wave:         request.Wave, URL: target.URL, Commit: target.ID, Action: action, GivenBy: user,
		}}
	}
	return &v1alpha1.ReleaseApproval{ObjectMeta: metadata, Spec: v1alpha1.ReleaseApprovalSpec{
		ReleaseRef: v1alpha1.FleetReleaseReference{Kind: v.Kind, Name: name},
		Wave:       request.Wave, Revision: v1alpha1.RevisionID(target.ID), Action: action, GivenBy: user,
	}}
}

// approvalMetadata names an approval. Approving or expediting a revision twice gives the same name, and so no second object.
// Each Reject and each Retry gets a name of its own, because the newest of them decides.
func (v View) approvalMetadata(request Request, target Target) metav1.ObjectMeta {
	prefix := fmt.Sprintf("%s-%s-%s-", v.Name, cmp.Or(request.Wave, strings.ToLower(string(request.Action))), rollout.ShortID(target.ID))
	if request.Action == v1alpha1.ActionReject || request.Action == v1alpha1.ActionRetry {
		return metav1.ObjectMeta{Namespace: v.Namespace, GenerateName: prefix}
	}
	// Stored RolloutApprovals have names from exactly this text.
	subject := fmt.Appendf(nil, "{{%s} %s %s %s}", v.Name, request.Wave, cmp.Or(target.URL, v.Kind), target.ID)
	return metav1.ObjectMeta{Namespace: v.Namespace, Name: fmt.Sprintf("%s%.4x", prefix, sha256.Sum256(subject))}
}
