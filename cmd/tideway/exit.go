package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// A cobra command can return nothing but an error. A command that has done its work and printed its result returns
// one of these values to choose a non-zero exit status. They are not failures, and main does not print them.
var (
	// errFindings means that the result has something to look at, such as a difference or an unhealthy cluster.
	errFindings = errors.New("there are findings")
	// errBlocked means that tideway rollout status has found the rollout blocked.
	errBlocked = errors.New("the rollout is blocked")
	// errUnproven means that tideway drill has found no failure, but could not try every object.
	errUnproven = errors.New("the drill cannot tell")
)

// reportsFindings is the key of a cobra annotation for the commands that can return errFindings.
// Like diff(1), such a command exits with 1 if it has findings, and therefore with 2 if it fails.
const reportsFindings = "reports-findings"

// exitStatus returns the exit status for the error that a command has returned, and whether that error is a failure to print.
func exitStatus(cmd *cobra.Command, err error) (status int, failed bool) {
	_, canHaveFindings := cmd.Annotations[reportsFindings]
	switch {
	case err == nil:
		return 0, false
	case errors.Is(err, errFindings):
		return 1, false
	case errors.Is(err, errBlocked), errors.Is(err, errUnproven):
		return 2, false
	case canHaveFindings:
		return 2, true
	default:
		return 1, true
	}
}
