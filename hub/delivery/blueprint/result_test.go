package blueprint

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

var (
	errBusy        = apierrors.NewServiceUnavailable("busy")
	errLayerFailed = problem.New(v1alpha1.LayerFailedReason, "failed")
)

func TestIsTransient(t *testing.T) {
	withReason := func(cause error) error {
		return fmt.Errorf("%w: %w", problem.New(v1alpha1.ApplyFailedReason, "apply"), cause)
	}
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"a server error":               {withReason(errBusy), true},
		"a conflict":                   {withReason(apierrors.NewConflict(schema.GroupResource{}, "a", nil)), true},
		"throttling":                   {withReason(apierrors.NewTooManyRequests("slow down", 1)), true},
		"no answer":                    {withReason(&url.Error{Err: errors.New("refused")}), true},
		"an answer that breaks off":    {withReason(io.ErrUnexpectedEOF), true},
		"an error without a reason":    {errors.New("unknown"), true},
		"not a refusal by the server":  {apierrors.NewForbidden(schema.GroupResource{}, "a", nil), false},
		"not a problem with a reason":  {errLayerFailed, false},
		"not the absence of any error": {nil, false},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, isTransient(c.err)) })
	}
}

func TestEnforceDeadline(t *testing.T) {
	wait := waitingFor("layer a")
	// The deadlines are given as the time that is left, and zero stands for no deadline.
	for name, c := range map[string]struct {
		before, after time.Duration
		result        stepResult
		err           error
		reason        string
	}{
		"the first wait sets the deadline":             {result: wait, after: time.Hour},
		"a later wait does not extend it":              {result: wait, before: time.Minute, after: time.Minute},
		"a wait beyond it fails, and keeps failing":    {result: wait, before: -time.Second, after: -time.Second, reason: v1alpha1.DeadlineExceededReason},
		"success clears it, even late":                 {before: -time.Second},
		"a failure clears it, so a fix gets full time": {err: errLayerFailed, before: time.Minute, reason: v1alpha1.LayerFailedReason},
		"a transient error leaves it running":          {err: errBusy, before: time.Minute, after: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				status := &v1alpha1.BlueprintStatus{}
				if c.before != 0 {
					status.Deadline = new(metav1.NewTime(time.Now().Add(c.before)))
				}
				result, err := enforceDeadline(status, time.Hour, c.result, c.err)
				require.Equal(t, c.reason, reasonOf(err))
				require.Equal(t, c.result.waiting() && c.reason == "", result.waiting())
				if c.after == 0 {
					require.Nil(t, status.Deadline)
				} else {
					require.Equal(t, c.after, time.Until(status.Deadline.Time))
				}
			})
		})
	}
}
