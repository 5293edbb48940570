package dashboard

import (
	"context"
	"errors"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/server/dashboard/access"
)

// reviewsBy is a fake API server that answers SubjectAccessReviews with a function.
type reviewsBy struct {
	client.Writer
	decide func(*authorizationv1.ResourceAttributes) (bool, error)
}

func (r reviewsBy) Create(_ context.Context, object client.Object, _ ...client.CreateOption) (err error) {
	review := object.(*authorizationv1.SubjectAccessReview)
	review.Status.Allowed, err = r.decide(review.Spec.ResourceAttributes)
	return err
}

func TestContentIsGrantedEverywhereByNamespaceOrByName(t *testing.T) {
	targets := []*v1alpha1.GitTarget{
		{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a"}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "b"}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: "bank", Name: "a"}},
	}
	for name, c := range map[string]struct {
		granted string
		err     error
		want    []*v1alpha1.GitTarget
	}{
		"a ClusterRoleBinding shows all":    {"/", nil, targets},
		"a RoleBinding shows its namespace": {"shop/", nil, targets[:2]},
		"a resource name shows that target": {"shop/a", nil, targets[:1]},
		"another namespace shows nothing":   {"other/", nil, nil},
		"a failed review shows nothing":     {"/", errors.New("down"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			reviewer := access.NewReviewer(reviewsBy{decide: func(asked *authorizationv1.ResourceAttributes) (bool, error) {
				return asked.Namespace+"/"+asked.Name == c.granted, c.err
			}})
			v := &userView{server: &Server{authenticator: &access.Authenticator{Reviewer: reviewer}}}
			allowed, err := v.allowedTargets(t.Context(), targets, access.ContentPermission)
			require.Equal(t, c.err != nil, err != nil, err)
			require.Equal(t, c.want, allowed)
		})
	}
}

func TestATenantSeesNothingOfAProviderThatNamesOthers(t *testing.T) {
	provider := &v1alpha1.ClusterProvider{
		ObjectMeta: metav1.ObjectMeta{Name: "east", Annotations: map[string]string{"note": "private"}},
		Spec:       v1alpha1.ClusterProviderSpec{Agent: &v1alpha1.Agent{}},
	}
	provider.Status.Conditions = []metav1.Condition{{Type: v1alpha1.DegradedCondition}, {Type: meta.ReadyCondition}}
	original := provider.DeepCopy()
	want := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east"}}
	want.Status.Conditions = []metav1.Condition{{Type: meta.ReadyCondition}}
	require.Equal(t, want, redactForTenant(provider))
	require.Equal(t, original, provider, "the provider belongs to the cache")
}
