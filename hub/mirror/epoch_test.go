package mirror

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

func TestAfterAnOutageChangesWaitForAReconcileThatBeganLater(t *testing.T) {
	for name, tc := range map[string]struct {
		view policy.View
		want string
	}{
		"the policy is the same":         {viewOf(), "key: held"},
		"the policy excludes the object": {policy.View{}, "key: first"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newTestMirror(t)
				m.handler.Changed(spoke.Update, configMap("a", "held"))
				earlier := m.mirrors.Epoch()
				m.mirrors.ExpireConfigs()
				require.Equal(t, []types.NamespacedName{m.config.Name}, m.woken)

				m.wait(time.Hour)
				require.Zero(t, m.push(), "no wait is long enough")
				m.reconfigure(func(c *Config) { c.Epoch, c.RequestedAt = earlier, "now" })
				m.wait(time.Hour)
				require.Zero(t, m.push(), "a reconcile that began earlier may have read the old policy")
				require.Equal(t, 1, m.status().Pending)

				m.reconfigure(func(c *Config) { c.Epoch, c.View = m.mirrors.Epoch(), tc.view })
				m.push()
				require.Contains(t, m.fileOfA(), tc.want)
				require.Zero(t, m.status().Pending)
			})
		})
	}
}

func TestAMirrorThatStartsWithAnExpiredConfigAsksForAReconcile(t *testing.T) {
	var woken []types.NamespacedName
	mirrors := New(nil, func(name types.NamespacedName) { woken = append(woken, name) })
	config := Config{Name: types.NamespacedName{Name: "main"}, Gaps: NewGapLog(nil), Epoch: mirrors.Epoch()}
	config.Paused = true
	mirrors.ExpireConfigs()
	mirrors.Apply(config)
	require.Equal(t, []types.NamespacedName{config.Name}, woken)
}
