package git

import (
	"cmp"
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
	// listedTip is the tip of the branch that the host has listed, or zero if the branch is missing.
	listedTip ID
	// revision is what a push builds on. Unless it is at listedTip, it must not be used before catchUp.
	revision *revision
	// unanswered is true once a push has ended without a status report from the host.
	unanswered bool
}

// openSession opens a session for a push, with the clone's latest revision.
func (c *clone) openSession(ctx context.Context, access RepoAccess) (*pushSession, error) {
	session, refs, err := access.openPush(ctx)
	if err != nil {
		return nil, err
	}
	return &pushSession{
		access: access, clone: c, session: session, capabilities: refs.Capabilities,
		listedTip: refs.References[c.branch.String()], revision: c.latest(),
	}, nil
}

func (s *pushSession) close() {
	_ = s.session.Close()
	s.revision.release()
}

// catchUp fetches the tip of the branch, unless the clone has it by now. While the branch is missing, it always fetches:
// the clone then follows the default branch, which may have moved.
func (s *pushSession) catchUp(ctx context.Context, progress func()) error {
	s.setRevision(s.clone.latest())
	if s.revision.isAt(s.listedTip) {
		return nil
	}
	fetched, err := s.clone.fetch(ctx, s.access, s.revision, progress)
	if err == nil {
		s.setRevision(fetched)
	}
	return err
}

func (s *pushSession) setRevision(r *revision) {
	s.revision.release()
	s.revision = r
}

// refresh starts the session anew if the clone has moved on from the tip that the host has listed. The host may refuse
// a push onto another tip than the listed one, and it has not shown the clone's new commits to these credentials.
func (s *pushSession) refresh(ctx context.Context, progress func()) error {
	latest := s.clone.latest()
	latest.release()
	if latest.tip == s.listedTip && s.listedTip == s.revision.tip {
		return nil
	}
	fresh, err := s.clone.openSession(ctx, s.access)
	if err != nil {
		return err
	}
	s.close()
	*s = *fresh
	return s.catchUp(ctx, progress)
}

// push sends commits. The outcome is upToDate only if the branch is at their head afterwards,
// lostRace if someone else has moved the branch, and otherwise pushFailed.
func (s *pushSession) push(ctx context.Context, outgoing *outgoingPush) (pushOutcome, error) {
	failure := s.send(ctx, outgoing)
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
	case outgoing.head.commit:
		return upToDate, nil
	case outgoing.onto.tip:
		return pushFailed, failure
	default:
		return lostRace, nil
	}
}

// refusesEmptyPush reports whether the host refuses even a push that adds no commit. If it does, no file can be the
// cause of a refusal. The answer is false whenever the question cannot be settled.
func (s *pushSession) refusesEmptyPush(ctx context.Context) bool {
	if s.revision.base.commit.IsZero() {
		return false
	}
	probe, err := s.clone.openSession(ctx, s.access)
	if err != nil {
		return false
	}
	defer probe.close()
	return probe.listedTip == s.revision.tip && AsHostError(probe.send(ctx, newOutgoingPush(s.revision, nil))).Rejected
}

// send sends the commits. It returns nil only if the host reports "ok" for the branch.
func (s *pushSession) send(ctx context.Context, outgoing *outgoingPush) error {
	// Old must be the tip that the commits were built on, never the tip that the host has just listed. The host then
	// refuses the push if someone else's commit came in between, instead of dropping that commit.
	command := &packp.Command{Name: s.clone.branch, Old: outgoing.onto.tip, New: outgoing.head.commit}
	answered, err := sendUpdate(ctx, s.session, s.capabilities, command, outgoing.objects)
	s.unanswered = !answered
	return err
}

// sendUpdate sends a ref update and, unless that deletes the ref, a pack of objects. It returns nil only if the host reports
// "ok" for the ref. answered is false if the host has sent no report at all.
func sendUpdate(
	ctx context.Context, session transport.ReceivePackSession, offered *capability.List, command *packp.Command, objects []*objectSet,
) (answered bool, _ error) {
	request := packp.NewReferenceUpdateRequestFromCapabilities(offered)
	request.Commands = []*packp.Command{command}
	if command.Action() != packp.Delete {
		request.Packfile = io.NopCloser(newPackStream(objects...))
	}
	var output hostOutput
	if offered.Supports(capability.Sideband64k) {
		if err := request.Capabilities.Set(capability.Sideband64k); err != nil {
			return false, err
		}
		request.Progress = &output
	}

	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	report, err := session.ReceivePack(ctx, request)
	if report == nil {
		return false, cmp.Or(err, errNoReport)
	}
	i := slices.IndexFunc(report.CommandStatuses, func(status *packp.CommandStatus) bool { return status.ReferenceName == command.Name })
	switch {
	case report.UnpackStatus != "ok":
		return true, rejectionError(report.UnpackStatus, output)
	case i < 0:
		return true, errNoReport
	case report.CommandStatuses[i].Error() != nil:
		return true, rejectionError(report.CommandStatuses[i].Status, output)
	default:
		return true, nil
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
