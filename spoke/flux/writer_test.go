package flux

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// applyStub is a dynamic client that counts the applies, and gives each the same answer.
type applyStub struct {
	dynamic.NamespaceableResourceInterface
	answer  error
	applies int
}

func (s *applyStub) Resource(schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return s
}

func (s *applyStub) Namespace(string) dynamic.ResourceInterface { return s }

func (s *applyStub) Apply(
	_ context.Context, _ string, object *unstructured.Unstructured, _ metav1.ApplyOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	s.applies++
	return object, s.answer
}

func TestOnlyAFailedWriteIsRepeatedOnTheSameVersion(t *testing.T) {
	pinnedByOthers := apierrors.NewApplyConflict([]metav1.StatusCause{{Type: metav1.CauseTypeFieldManagerConflict}}, "conflict")
	for why, c := range map[string]struct {
		answer error
		failed bool
	}{
		"a success waits for the watch":       {},
		"a stale version waits for the watch": {answer: apierrors.NewConflict(schema.GroupResource{}, "app", errors.New("stale"))},
		"someone else's pin is a failure":     {answer: pinnedByOthers, failed: true},
		"a missing right is a failure":        {answer: apierrors.NewForbidden(schema.GroupResource{}, "app", errors.New("no")), failed: true},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stub := &applyStub{answer: c.answer}
				writer := newPinWriter(t.Context(), PinClient{Client: stub}, func() {})
				written := false
				submit := func() {
					writer.submit([]PinWrite{{Source: "flux/app", ResourceVersion: "1", Commit: "a"}}, func(PinWrite) { written = true })
					synctest.Wait()
				}
				stateAt := func(version string) *Source {
					return writer.withWriteState([]*Source{{Name: "flux/app", ResourceVersion: version}})[0]
				}

				submit()
				submit()
				require.Equal(t, 1, stub.applies)
				require.Equal(t, c.answer == nil, written)
				require.Equal(t, !c.failed, stateAt("1").WritePending)
				require.Equal(t, c.failed, stateAt("1").WriteError != "")

				time.Sleep(RetryPause)
				submit()
				require.Equal(t, c.failed, stub.applies == 2)
				require.Equal(t, &Source{Name: "flux/app", ResourceVersion: "2"}, stateAt("2"))
			})
		})
	}
}
