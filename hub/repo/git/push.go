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

var errLostRace = errors.New("another writer keeps pushing to the branch first")

// pushSession is one conversation with the host: it has listed the refs, and may end in a push.
type pushSession struct {
	access       Access
	clone        *clone
	session      transport.ReceivePackSession
	capabilities *capability.List
	// unanswered is true once a push has ended without the host's verdict.
	unanswered bool
}

// openSession brings the clone up to date.
func (c *clone) openSession(ctx context.Context, access Access) (*pushSession, error) {
	session, refs, err := access.openPush(ctx)
	if err != nil {
		return nil, err
	}
	if tip := refs.References[c.branch.String()]; tip.IsZero() || tip != c.tip {
		if err := c.fetch(ctx, access); err != nil {
			_ = session.Close()
			return nil, err
		}
	}
	return &pushSession{access: access, clone: c, session: session, capabilities: refs.Capabilities}, nil
}

func (e *pushSession) close() { _ = e.session.Close() }

// push returns nil only if the branch is at the draft's head, and errLostRace if someone else moved it.
func (e *pushSession) push(ctx context.Context, draft *Draft) error {
	failure := e.send(ctx, draft)
	if failure == nil {
		return nil
	}
	failure = e.access.describeError("push to", failure)
	if hostErr := AsHostError(failure); hostErr.Denied || hostErr.RetryAfter > 0 {
		return failure
	}
	// Hosts word a lost race in many ways, and a lost reply says nothing. The ref tells.
	session, refs, err := e.access.openPush(ctx)
	if err != nil {
		return failure
	}
	_ = session.Close()
	switch refs.References[e.clone.branch.String()] {
	case draft.head.commit:
		return nil
	case e.clone.tip:
		return failure
	default:
		return errLostRace
	}
}

// refusesEmptyPush reports whether the host turns down even a push that changes nothing.
func (c *clone) refusesEmptyPush(ctx context.Context, access Access) bool {
	if c.base.commit.IsZero() {
		return false
	}
	session, refs, err := access.openPush(ctx)
	if err != nil {
		return false
	}
	e := &pushSession{access: access, clone: c, session: session, capabilities: refs.Capabilities}
	defer e.close()
	return refs.References[c.branch.String()] == c.tip && AsHostError(e.send(ctx, newPendingPush(c.store, c.base))).Rejected
}

func (e *pushSession) send(ctx context.Context, draft *Draft) error {
	request := packp.NewReferenceUpdateRequestFromCapabilities(e.capabilities)
	// Old is the commit that the draft was built on, never the advertised tip: the host then refuses the push
	// instead of dropping a commit that came in between.
	request.Commands = []*packp.Command{{Name: e.clone.branch, Old: e.clone.tip, New: draft.head.commit}}
	request.Packfile = io.NopCloser(packStream{draft.objects})
	var words hostOutput
	if e.capabilities.Supports(capability.Sideband64k) {
		if err := request.Capabilities.Set(capability.Sideband64k); err != nil {
			return err
		}
		request.Progress = &words
	}

	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	report, err := e.session.ReceivePack(ctx, request)
	e.unanswered = report == nil
	if e.unanswered {
		if err == nil {
			err = errors.New("the host did not say whether it accepted the push")
		}
		return err
	}
	i := slices.IndexFunc(report.CommandStatuses, func(s *packp.CommandStatus) bool { return s.ReferenceName == e.clone.branch })
	switch {
	case report.UnpackStatus != "ok":
		return rejectionError(report.UnpackStatus, words)
	case i < 0:
		return errors.New("the host did not say whether it accepted the push")
	case report.CommandStatuses[i].Error() != nil:
		return rejectionError(report.CommandStatuses[i].Status, words)
	default:
		return nil
	}
}

var decorationPattern = regexp.MustCompile(`[-=*_—─]{4,}|\x1b\[[0-9;]*[A-Za-z]`)

func rejectionError(status string, words hostOutput) error {
	said := strings.TrimSuffix(status+": "+strings.TrimSpace(string(words)), ": ")
	// GitHub draws boxes around what it says.
	return &HostError{Message: "the host refuses the push: " + phrase.Line(decorationPattern.ReplaceAllString(said, " ")), Rejected: true, output: said}
}

// hostOutput keeps the start of what the host's hooks print.
type hostOutput []byte

func (w *hostOutput) Write(p []byte) (int, error) {
	const limit = 16 << 10
	*w = append(*w, p[:min(len(p), limit-len(*w))]...)
	return len(p), nil
}
