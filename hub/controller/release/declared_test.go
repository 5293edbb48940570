package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/status"
)

func TestARevisionIsRecordedOnlyOnceItsDeclarationsAreApplied(t *testing.T) {
	const declaration = `{"kind": "ModuleRelease", "metadata": {"name": "web"}, "spec": {"clusterProviderRef": {"name": "east"}}}`
	for why, c := range map[string]struct {
		// answer is what the API server returns when the child is applied.
		answer  error
		allowed v1alpha1.NamePattern

		wantError bool
		// reason is the reason of Ready. It is not checked after an error, because the loop then sets Ready.
		reason, version, child string
	}{
		"the child is applied": {reason: meta.ProgressingReason, version: "v2", child: "ModuleRelease/web"},
		"the child is invalid": {
			answer: apierrors.NewBadRequest("no"), reason: v1alpha1.InvalidDeclarationReason, version: "v1", child: "ModuleRelease/old",
		},
		"the child is refused": {allowed: "west", reason: v1alpha1.InvalidDeclarationReason, version: "v1", child: "ModuleRelease/old"},
		"the API server fails": {
			answer: apierrors.NewInternalError(errors.New("etcd is down")), wantError: true, version: "v1", child: "ModuleRelease/old",
		},
	} {
		t.Run(why, func(t *testing.T) {
			emptyHub := interceptor.NewClient(nil, interceptor.Funcs{
				List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return nil },
				Get: func(_ context.Context, _ client.WithWatch, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
					return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
				},
				Apply: func(context.Context, client.WithWatch, runtime.ApplyConfiguration, ...client.ApplyOption) error {
					return c.answer
				},
			})
			parent := readyRelease()
			parent.Finalizers = []string{v1alpha1.DeliveryFinalizer}
			parent.Spec.AllowedClusters = []v1alpha1.NamePattern{cmp.Or(c.allowed, "east")}
			parent.Status.Children = []string{"ModuleRelease/old"}

			seen, err := actOnContents(t.Context(), emptyHub, parent, release.DeliveryState{
				Contents: v1alpha1.ContentsDeclarations,
				Declared: []json.RawMessage{json.RawMessage(declaration)},
				Status:   &v1alpha1.DeliveryStatus{LastAppliedVersion: "v2"},
			})
			setStatus(parent, seen)
			require.Equal(t, c.wantError, err != nil)
			require.Equal(t, v1alpha1.ContentsDeclarations, parent.Status.Contents)
			require.Equal(t, c.version, parent.Status.LastAppliedVersion)
			require.Equal(t, []string{c.child}, parent.Status.Children)
			if !c.wantError {
				require.Equal(t, c.reason, conditions.GetReason(parent, meta.ReadyCondition))
			}
		})
	}
}

func TestAPathThatHeldDeclarationsCannotBecomeAModule(t *testing.T) {
	parent := readyRelease()
	require.Equal(t, v1alpha1.ContentsModule, foundModule(parent).contents)

	parent.Status.Contents = v1alpha1.ContentsDeclarations
	parent.Finalizers = []string{v1alpha1.DeliveryFinalizer}
	setDetected(parent, *foundModule(parent))
	require.Equal(t, v1alpha1.ContentsDeclarations, parent.Status.Contents)
	require.Equal(t, v1alpha1.ContentsChangedReason, conditions.GetReason(parent, meta.StalledCondition))
}

func TestWhenADependencyLetsAReleaseRun(t *testing.T) {
	const waits = v1alpha1.DependencyNotReadyReason
	for why, c := range map[string]struct {
		change func(dependency *v1alpha1.Release)
		// want is empty if the release may run.
		want string
	}{
		"it is Ready with the same revision":   {func(*v1alpha1.Release) {}, ""},
		"it does not exist":                    {func(d *v1alpha1.Release) { d.Name = "other" }, waits},
		"it is not Ready":                      {func(d *v1alpha1.Release) { status.Progressing(d, "") }, waits},
		"it is Ready with an earlier spec":     {func(d *v1alpha1.Release) { d.Generation++ }, waits},
		"it is Ready with an earlier revision": {func(d *v1alpha1.Release) { d.Status.LastAppliedVersion = "v0" }, waits},
		"the revision of another source does not matter": {func(d *v1alpha1.Release) {
			d.Status.LastAppliedVersion = "v0"
			d.Spec.SourceRef.Name = "other"
		}, ""},
		"it depends on the release in turn": {
			func(d *v1alpha1.Release) { d.Spec.DependsOn = []v1alpha1.ReleaseReference{{Name: "shop"}} }, v1alpha1.DependencyCycleReason,
		},
	} {
		t.Run(why, func(t *testing.T) {
			dependent := readyRelease()
			dependent.Spec.DependsOn = []v1alpha1.ReleaseReference{{Name: "base"}}
			dependency := readyRelease()
			dependency.Name = "base"
			c.change(dependency)
			scheme := runtime.NewScheme()
			require.NoError(t, v1alpha1.AddToScheme(scheme))
			reader := fake.NewClientBuilder().WithScheme(scheme).WithObjects(dependent, dependency).Build()

			reason := ""
			if p := checkDependencies(t.Context(), reader, dependent, "v1"); p != nil {
				reason = p.Reason
			}
			require.Equal(t, c.want, reason)
		})
	}
}
