package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
)

func TestWhichTextACommitGets(t *testing.T) {
	messages, err := commitmsg.Parse(v1alpha1.MessageTemplates{EventTemplate: "event", GroupTemplate: "group"})
	require.NoError(t, err)
	withMessage := func(text string) closedWindow {
		return closedWindow{request: &trackedRequest{RequestSpec: RequestSpec{Message: text}}}
	}
	for why, c := range map[string]struct {
		commitWindow time.Duration
		window       closedWindow
		edits        int
		want         string
	}{
		"one edit without a commit window": {edits: 1, want: "event"},
		"one edit with a commit window":    {commitWindow: time.Second, edits: 1, want: "group"},
		"several edits":                    {edits: 2, want: "group"},
		"a coalesced window":               {window: closedWindow{coalesced: true}, edits: 1, want: "group"},
		"a request's message":              {window: withMessage("Raise prices"), edits: 1, want: "Raise prices"},
		"a request with a blank message":   {window: withMessage(" \n"), edits: 1, want: "event"},
	} {
		config := &Config{DestinationConfig: DestinationConfig{Messages: messages, CommitWindow: c.commitWindow}}
		var edits []folder.Edit
		for range c.edits {
			edits = append(edits, folder.Edit{Change: changeOf(spoke.Update, "a", "x").Change})
		}
		require.Equal(t, c.want, describeWindow(config, c.window, edits).text, why)
	}
}
