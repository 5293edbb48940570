package gittarget

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestUnseenSince(t *testing.T) {
	at := func(minute int) *metav1.Time { return new(metav1.Date(2030, 1, 1, 0, minute, 0, 0, time.UTC)) }
	for name, tc := range map[string]struct {
		stored        v1alpha1.GitTargetStatus
		lastRun, want time.Time
	}{
		"a new target":             {lastRun: at(30).Time},
		"a restart":                {stored: v1alpha1.GitTargetStatus{LastPushTime: at(20)}, lastRun: at(30).Time, want: at(30).Time},
		"lost changes":             {stored: v1alpha1.GitTargetStatus{LastPushTime: at(20), PendingSince: at(25)}, lastRun: at(30).Time, want: at(25).Time},
		"an upgrade":               {stored: v1alpha1.GitTargetStatus{LastPushTime: at(20)}, want: at(20).Time},
		"a run that was too short": {stored: v1alpha1.GitTargetStatus{LastPushTime: at(20)}, lastRun: at(5).Time, want: at(10).Time},
		"a restored target":        {stored: v1alpha1.GitTargetStatus{LastPushTime: at(2)}, want: at(2).Time},
	} {
		target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: *at(10)}, Status: tc.stored}
		assert.Equal(t, tc.want, unseenSince(target, tc.lastRun), name)
	}
}
