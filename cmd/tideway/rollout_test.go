package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub"
	"tideway.dev/tideway/hub/delivery/rolloutview"
)

// asTenant returns a client that may read nothing outside of namespaces.
func asTenant(admin client.WithWatch) client.WithWatch {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	return interceptor.NewClient(admin, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			if key.Namespace == "" {
				return forbidden
			}
			return c.Get(ctx, key, object)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if _, ok := list.(*v1alpha1.WavefrontList); ok {
				return forbidden
			}
			return c.List(ctx, list, options...)
		},
	})
}

func TestWhichRolloutAnArgumentNames(t *testing.T) {
	in := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name}
	}
	forFleet := v1alpha1.BlueprintSpec{ClusterSelector: &metav1.LabelSelector{}}
	admin := fake.NewClientBuilder().WithScheme(hub.NewScheme()).WithObjects(
		&v1alpha1.Wavefront{ObjectMeta: in("", "apps")},
		&v1alpha1.BundleRelease{ObjectMeta: in("shop", "apps")},
		&v1alpha1.BundleRelease{ObjectMeta: in("shop", "both")}, &v1alpha1.Blueprint{ObjectMeta: in("shop", "both"), Spec: forFleet},
		&v1alpha1.Blueprint{ObjectMeta: in("infra", "edge"), Spec: forFleet}, &v1alpha1.Blueprint{ObjectMeta: in("infra", "edge-east")},
	).Build()
	var (
		adminInShop = rolloutFinder{hub: admin, namespace: "shop"}
		withShop    = rolloutFinder{hub: admin, namespace: "shop", namespaceGiven: true}
		withInfra   = rolloutFinder{hub: admin, namespace: "infra", namespaceGiven: true}
	)
	// want is empty if the argument is refused.
	for why, c := range map[string]struct {
		finder         rolloutFinder
		argument, want string
	}{
		"no name is the only Wavefront":               {adminInShop, "", "Wavefront apps"},
		"a bare name is a Wavefront first":            {adminInShop, "apps", "Wavefront apps"},
		"with -n, that would be a guess":              {withShop, "apps", ""},
		"a tenant's bare name is no Wavefront":        {rolloutFinder{hub: asTenant(admin), namespace: "shop"}, "apps", "BundleRelease shop/apps"},
		"no name is a tenant's only rollout":          {rolloutFinder{hub: asTenant(admin), namespace: "infra"}, "", "Blueprint infra/edge"},
		"no name with -n is the namespace's only one": {withInfra, "", "Blueprint infra/edge"},
		"the namespace may have several":              {withShop, "", ""},
		"a bare name may be a Blueprint":              {withInfra, "edge", "Blueprint infra/edge"},
		"a name of two kinds is ambiguous":            {adminInShop, "both", ""},
		"a kind settles that":                         {adminInShop, "Blueprints/both", "Blueprint shop/both"},
		"a bundle has a short name":                   {adminInShop, "bundle/both", "BundleRelease shop/both"},
		"kubectl's full form works":                   {withShop, "wavefront.tideway.dev/apps", "Wavefront apps"},
		"a Blueprint for one cluster has no rollout":  {withInfra, "blueprint/edge-east", ""},
		"a namespace is no kind":                      {adminInShop, "shop/apps", ""},
		"a kind needs a name":                         {adminInShop, "wavefront/", ""},
	} {
		t.Run(why, func(t *testing.T) {
			v, err := c.finder.find(t.Context(), c.argument)
			if c.want == "" {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.want, v.String())
		})
	}
}

func TestAnExistingApprovalCountsOnlyIfItSaysTheSame(t *testing.T) {
	approval := func(wave, user string) *v1alpha1.ReleaseApproval {
		return &v1alpha1.ReleaseApproval{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a"}, Spec: v1alpha1.ReleaseApprovalSpec{Wave: wave, GivenBy: user},
		}
	}
	server := fake.NewClientBuilder().WithScheme(hub.NewScheme()).WithObjects(approval("prod", "alice")).Build()
	require.NoError(t, createApproval(t.Context(), server, approval("prod", "bob")))
	require.Error(t, createApproval(t.Context(), server, approval("staging", "bob")))
}

func TestTheStatusShowsChecksWindowsAndWhoDecidedWhat(t *testing.T) {
	const escape = "\x1b[2J"
	bundle := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "stores"}}
	bundle.Status.RolloutStatus = v1alpha1.RolloutStatus{
		Phase: v1alpha1.PhaseAdvancing, Revision: "bbbbbbbb",
		Revisions: []v1alpha1.Revision{
			{ID: "aaaaaaaa", RevisionOutcome: v1alpha1.RevisionOutcome{Withdrawn: &v1alpha1.Withdrawal{Reason: "Rejected", Message: "was rejected by carol" + escape}}},
			{ID: "bbbbbbbb", Description: "web 1.1.0" + escape, RevisionOutcome: v1alpha1.RevisionOutcome{ExpeditedBy: "bob" + escape}},
		},
		Waves: []v1alpha1.RevisionWave{
			{WaveStatus: v1alpha1.WaveStatus{Name: "staging", Checks: []v1alpha1.CheckStatus{{Name: "errors", Message: "no data" + escape}}}},
			{
				WaveStatus: v1alpha1.WaveStatus{Name: "prod", OpensAt: &metav1.Time{Time: time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)}},
				Revision:   "bbbbbbbb", ApprovedBy: "alice" + escape,
			},
		},
	}
	v, _ := rolloutview.Of(bundle)
	var out strings.Builder
	printRollout(terminal.Of(&out), v)
	for _, pattern := range []string{
		"bbbbbbb: web 1.1.0", "prod +bbbbbbb +waiting for its window", "prod +window +closed until 2030-01-07T09:00:00Z",
		"staging +check errors +not passed: no data", "aaaaaaa is withdrawn: it was rejected by carol", "bbbbbbb .*expedited by bob", "bbbbbbb .*prod by alice",
	} {
		require.Regexp(t, pattern, out.String())
	}
	require.NotContains(t, out.String(), escape)
}
