package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
)

func TestCompareConfigs(t *testing.T) {
	for why, c := range map[string]struct {
		edit func(*Config)
		want configEffects
	}{
		"a first push changes nothing":       {func(c *Config) { c.HasPushed = true }, configEffects{}},
		"a new prune mode voids the plan":    {func(c *Config) { c.Prune = v1alpha1.PruneAlways }, configEffects{replan: true}},
		"new recipients void the plan":       {func(c *Config) { c.Format = &folder.DocumentFormat{} }, configEffects{replan: true}},
		"reverting edits voids the plan":     {func(c *Config) { c.GitEdits = v1alpha1.GitEditsRevert }, configEffects{replan: true}},
		"a new connection needs a resync":    {func(c *Config) { c.Cluster = &spoke.Cluster{} }, configEffects{resync: true}},
		"an approval needs a resync":         {func(c *Config) { c.ApprovedPrune = "token" }, configEffects{resync: true}},
		"a new audit route ends the waiting": {func(c *Config) { c.Audit = &attribution.AuditRoute{} }, configEffects{flushAttribution: true}},
		"a new delay closes the windows":     {func(c *Config) { c.MaxDelay = time.Second }, configEffects{closeWindows: true}},
		"a host that is back is retried":     {func(c *Config) { c.HostReady = true }, configEffects{retryPush: true}},
		"a reconcile request hurries all": {
			func(c *Config) { c.RequestedAt = "now" }, configEffects{resync: true, closeWindows: true, retryPush: true},
		},
	} {
		var next Config
		c.edit(&next)
		require.Equal(t, c.want, compareConfigs(Config{}, next), why)
	}
}
