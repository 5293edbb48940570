package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
)

func TestDecideEvent(t *testing.T) {
	const all = policy.AllOperations
	createOnly := viewOf(v1alpha1.Operation(spoke.Create)).Route(configMaps).Selects(configMap("a", ""))
	state := func(value string, operations policy.Operations) *folder.LiveObject {
		item := itemOf("a", value)
		item.Operations = operations
		return item
	}
	nameOnly := state("", all)
	nameOnly.Object.YAML = spoke.Text{}

	for why, c := range map[string]struct {
		operation         spoke.WatchOperation
		previous, item    *folder.LiveObject
		retained, skipped bool
		want              eventAction
	}{
		"a create":                          {operation: spoke.Create, item: state("x", all), want: commitEvent},
		"an update":                         {operation: spoke.Update, previous: state("x", all), item: state("y", all), want: commitEvent},
		"an update with the same manifest":  {operation: spoke.Update, previous: state("x", all), item: state("x", all), want: ignoreEvent},
		"an object that was never selected": {operation: spoke.Update, previous: state("x", 0), item: state("y", 0), want: ignoreEvent},
		"an object enters the selector": {
			operation: spoke.Update, previous: state("x", 0), item: state("y", createOnly), want: commitEvent,
		},
		"an object leaves the selector": {operation: spoke.Update, previous: state("x", all), item: state("y", 0), want: resyncEvent},
		"an operation that is not mirrored": {
			operation: spoke.Delete, previous: state("x", createOnly), item: state("x", createOnly), want: resyncEvent,
		},
		"a create without content":           {operation: spoke.Create, item: nameOnly, want: countEvent},
		"a delete needs no content":          {operation: spoke.Delete, previous: nameOnly, item: nameOnly, want: commitEvent},
		"the delete of an unselected object": {operation: spoke.Delete, previous: state("x", 0), item: state("x", 0), want: ignoreEvent},
		"the delete of a retained object": {
			operation: spoke.Delete, previous: state("x", 0), item: state("x", 0), retained: true, want: commitEvent,
		},
		"a further update of a skipped object": {
			operation: spoke.Update, previous: state("x", createOnly), item: state("y", createOnly), skipped: true, want: countEvent,
		},
	} {
		remote := newRemoteState(false)
		if c.retained {
			remote.retained.Insert(c.item.Identity())
		}
		if c.skipped {
			remote.skipped.Insert(c.item.Identity())
		}
		route := viewOf().Route(configMaps)
		require.Equal(t, c.want, decideEvent(folder.Change{LiveObject: c.item, Operation: c.operation}, c.previous, &route, &remote), why)
	}
}
