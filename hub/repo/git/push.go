package git

import (
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"tideway.dev/tideway/internal/phrase"
)

var errNoReport = errors.New("the host did not say whether it accepted the push")

// pushSession is a receive-pack session in which the host has listed its refs. It can send at most one push.
type pushSession struct {
	access       RepoAccess
	clone        *clone
	session      transport.ReceivePackSession
	capabilities *capability.List
	// unanswered is true once a push has ended without a status report from the host.
	unanswered bool
}

// openSession opens a session for a push, and first fetches the tip of the branch unless the clone already has it.
func (c *clone) openSession(ctx context.Context, access RepoAccess) (*pushSession, error) {
	session, refs, err := access.openPush(ctx)
	if err != nil {
		return nil, err
	}
	// While the branch is missing, always fetch: the clone then follows the default branch, which may have moved.
	if tip := refs.References[c.branch.String()]; tip.IsZero() || tip != c.tip {
		if err := c.fetch(ctx, access); err != nil {
			_ = session.Close()
			return nil, err
		}
	}
	return &pushSession{access: access, clone: c, session: session, capabilities: refs.Capabilities}, nil
}

func (s *pushSession) close() { _ = s.session.Close() }

// push sends the pending commits. The outcome is upToDate only if the branch is at their head afterwards,
// lostRace if someone else has moved the branch, and otherwise pushFailed.
func (s *pushSession) push(ctx context.Context, pending *PendingPush) (pushOutcome, error) {
	failure := s.send(ctx, pending)
	if failure == nil {
		return upToDate, nil
	}
	failure = s.access.describeError("push to", failure)
	if hostErr := AsHostError(failure); hostErr.Denied || hostErr.RetryAfter > 0 {
		return pushFailed, failure
	}
	// The error does not tell what happened: each host words a lost race differently, and a push whose reply was lost
	// may have landed. Read the branch's ref again to find out.
	session, refs, err := s.access.openPush(ctx)
	if err != nil {
		return pushFailed, failure
	}
	_ = session.Close()
	switch refs.References[s.clone.branch.String()] {
	case pending.Head():
		return upToDate, nil
	case s.clone.tip:
		return pushFailed, failure
	default:
		return lostRace, nil
	}
}

// refusesEmptyPush reports whether the host refuses even a push that adds no commit. If it does, no file can be the
// cause of a refusal. The answer is false whenever the question cannot be settled.
func (c *clone) refusesEmptyPush(ctx context.Context, access RepoAccess) bool {
	if c.base.commit.IsZero() {
		return false
	}
	session, refs, err := access.openPush(ctx)
	if err != nil {
		return false
	}
	probe := &pushSession{access: access, clone: c, session: session, capabilities: refs.Capabilities}
	defer probe.close()
	if refs.References[c.branch.String()] != c.tip {
		return false
	}
	err = probe.send(ctx, newPendingPush(c.store, c.base))
	return AsHostError(err).Rejected
}

// send sends the ref update and the pack. It returns nil only if the host reports "ok" for the branch.
func (s *pushSession) send(ctx context.Context, pending *PendingPush) error {
	request := packp.NewReferenceUpdateRequestFromCapabilities(s.capabilities)
	// Old must be the tip that the commits were built on, never the tip that the host has just listed. The host then
	// refuses the push if someone else's commit came in between, instead of dropping that commit.
	request.Commands = []*packp.Command{{Name: s.clone.branch, Old: s.clone.tip, New: pending.Head()}}
	request.Packfile = io.NopCloser(packStream{pending.objects})
	var output hostOutput
	if s.capabilities.Supports(capability.Sideband64k) {
		if err := request.Capabilities.Set(capability.Sideband64k); err != nil {
			return err
		}
		request.Progress = &output
	}

	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	report, err := s.session.ReceivePack(ctx, request)
	s.unanswered = report == nil
	if s.unanswered {
		if err == nil {
			err = errNoReport
		}
		return err
	}
	i := slices.IndexFunc(report.CommandStatuses, func(status *packp.CommandStatus) bool { return status.ReferenceName == s.clone.branch })
	switch {
	case report.UnpackStatus != "ok":
		return rejectionError(report.UnpackStatus, output)
	case i < 0:
		return errNoReport
	case report.CommandStatuses[i].Error() != nil:
		return rejectionError(report.CommandStatuses[i].Status, output)
	default:
		return nil
	}
}

// decorationPattern matches terminal colour codes, and the lines that hosts such as GitHub draw around their messages.
var decorationPattern = regexp.MustCompile(`[-=*_—─]{4,}|\x1b\[[0-9;]*[A-Za-z]`)

// rejectionError returns the error for a refused push, from the status in the host's report and the output of its hooks.
func rejectionError(status string, output hostOutput) error {
	text := strings.TrimSuffix(status+": "+strings.TrimSpace(string(output)), ": ")
	line := phrase.Line(decorationPattern.ReplaceAllString(text, " "))
	return &HostError{Message: "the host refuses the push: " + line, Rejected: true, output: text}
}

// hostOutput is an io.Writer that keeps the first 16 KiB of what a host or its hooks print, and discards the rest.
type hostOutput []byte

func (o *hostOutput) Write(p []byte) (int, error) {
	const limit = 16 << 10
	*o = append(*o, p[:min(len(p), limit-len(*o))]...)
	return len(p), nil
}
