package delivery

import (
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

func TestTheHealthOfAChild(t *testing.T) {
	failure := problem.New(v1alpha1.ApplyFailedReason, "failed")
	waiting := problem.New(v1alpha1.DependencyNotReadyReason, "waiting")
	for why, c := range map[string]struct {
		set  func(status.Conditioned)
		want Health
	}{
		"no status yet": {func(status.Conditioned) {}, Progressing},
		"ready":         {func(o status.Conditioned) { status.Ready(o, "") }, Ready},
		"ready only in an earlier generation": {func(o status.Conditioned) {
			status.Ready(o, "")
			o.SetGeneration(2)
		}, Progressing},
		"a new generation whose reconcile fails": {func(o status.Conditioned) {
			o.SetGeneration(2)
			status.Retrying(o, problem.New(meta.ReconciliationFailedReason, "500"))
		}, Failing},
		"a failed reconcile of an earlier generation": {func(o status.Conditioned) {
			status.Retrying(o, problem.New(meta.ReconciliationFailedReason, "500"))
			o.SetGeneration(2)
		}, Progressing},
		"suspended":                     {status.Suspended, Suspended},
		"at work":                       {func(o status.Conditioned) { status.Progressing(o, "") }, Progressing},
		"a dependency is no failure":    {func(o status.Conditioned) { status.Retrying(o, waiting) }, Progressing},
		"a failure that may pass":       {func(o status.Conditioned) { status.Retrying(o, failure) }, Failing},
		"a failure that needs a person": {func(o status.Conditioned) { status.Stalled(o, failure) }, Stalled},
	} {
		t.Run(why, func(t *testing.T) {
			child := &v1alpha1.ModuleRelease{}
			c.set(child)
			health, cause := HealthOf(child)
			require.Equal(t, c.want, health)
			require.Equal(t, c.want == Ready, cause == nil)
		})
	}
}

func TestWhichChildrenAreDeletedWithTheirParent(t *testing.T) {
	for why, c := range map[string]struct {
		// change is applied to the parent after it has adopted the child.
		change func(parent *v1alpha1.BundleRelease)
		want   bool
	}{
		"an adopted child is":                     {func(*v1alpha1.BundleRelease) {}, true},
		"the child of an earlier namesake is not": {func(p *v1alpha1.BundleRelease) { p.UID = "later" }, false},
		"none is after a delete with cascade=orphan": {
			func(p *v1alpha1.BundleRelease) { p.Finalizers = []string{metav1.FinalizerOrphanDependents} }, false,
		},
	} {
		t.Run(why, func(t *testing.T) {
			parent := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "first"}}
			child := &v1alpha1.ModuleRelease{}
			AdoptChild(parent, v1alpha1.BundleReleaseKind, child)
			c.change(parent)
			require.Equal(t, c.want, DeletedWithParent(child, parent))
		})
	}
}
