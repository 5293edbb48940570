package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
)

func TestTheAuthorOfAChangeThatWasConvertedAfterAnother(t *testing.T) {
	for why, c := range map[string]struct {
		second        changeOrigin
		firstRequeued bool
		want          changeOrigin
	}{
		"both changes are by one author":        {second: alice, want: alice},
		"it carries another author's change":    {second: bob, want: unresolved},
		"the earlier change got its own commit": {second: bob, firstRequeued: true, want: bob},
	} {
		conversions := newConversionSet()
		leaveOut := func(origin changeOrigin) queuedChange {
			event := changeOf(spoke.Update, "a", "x")
			event.changeOrigin = origin
			conversions.add([]folder.ConversionRequest{{Change: event.Change, APIVersion: "v2"}}, []queuedChange{event})
			return event
		}
		first := leaveOut(alice)
		if c.firstRequeued {
			conversions.forgetOrigin(first.Identity())
		}
		second := leaveOut(c.second)
		require.Equal(t, c.want, conversions.byItem[second.LiveObject].event.changeOrigin, why)
	}
}
