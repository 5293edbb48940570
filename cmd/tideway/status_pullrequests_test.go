package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/server/overview"
)

func TestStatusLinksToThePullRequestsOfTheWholeFleet(t *testing.T) {
	target := overview.TargetSummary{Namespace: "shop", Name: "east", PullRequests: []v1alpha1.PullRequestStatus{{
		Number: 3, URL: "https://git.example.com/pulls/3", State: v1alpha1.PullRequestOpen, Reverted: true,
		Author: "alice\x1b[2J", Objects: []string{"Deployment.apps shop/web"},
	}}}
	var out bytes.Buffer
	printStatus(terminal.Of(&out), overview.Report{Targets: []overview.TargetSummary{target}}, false, false)
	require.Regexp(t, `https://git.example.com/pulls/3 +Open, reverted +shop/east +alice.*shop/web`, out.String())
	require.NotContains(t, out.String(), "\x1b")
}
