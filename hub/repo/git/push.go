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

// exchange is one conversation with the host: it has listed the refs, and may end in a push.
type exchange struct {
	access  Access
	clone   *clone
	session transport.ReceivePackSession
	offered *capability.List
	// unanswered is true once a push has ended without the host's verdict.
	unanswered bool
}

// open brings the clone up to date.
func (c *clone) open(ctx context.Context, access Access) (*exchange, error) {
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
	return &exchange{access: access, clone: c, session: session, offered: refs.Capabilities}, nil
}

func (e *exchange) close() { _ = e.session.Close() }

// push returns nil only if the branch is at the draft's head, and errLostRace if someone else moved it.
func (e *exchange) push(ctx context.Context, draft *Draft) error {
	failure := e.send(ctx, draft)
	if failure == nil {
		return nil
	}
	failure = e.access.explain("push to", failure)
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
	e := &exchange{access: access, clone: c, session: session, offered: refs.Capabilities}
	defer e.close()
	return refs.References[c.branch.String()] == c.tip && AsHostError(e.send(ctx, newDraft(c.store, c.base))).Rejected
}

func (e *exchange) send(ctx context.Context, draft *Draft) error {
	request := packp.NewReferenceUpdateRequestFromCapabilities(e.offered)
	// Old is the commit that the draft was built on, never the advertised tip: the host then refuses the push
	// instead of dropping a commit that came in between.
	request.Commands = []*packp.Command{{Name: e.clone.branch, Old: e.clone.tip, New: draft.head.commit}}
	request.Packfile = io.NopCloser(pack{draft.objects})
	var words hostWords
	if e.offered.Supports(capability.Sideband64k) {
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
		return rejected(report.UnpackStatus, words)
	case i < 0:
		return errors.New("the host did not say whether it accepted the push")
	case report.CommandStatuses[i].Error() != nil:
		return rejected(report.CommandStatuses[i].Status, words)
	default:
		return nil
	}
}

var decoration = regexp.MustCompile(`[-=*_—─]{4,}|\x1b\[[0-9;]*[A-Za-z]`)

func rejected(status string, words hostWords) error {
	said := strings.TrimSuffix(status+": "+strings.TrimSpace(string(words)), ": ")
	// GitHub draws boxes around what it says.
	return &HostError{Message: "the host refuses the push: " + phrase.Line(decoration.ReplaceAllString(said, " ")), Rejected: true, words: said}
}

// hostWords keeps the start of what the host's hooks print.
type hostWords []byte

func (w *hostWords) Write(p []byte) (int, error) {
	const limit = 16 << 10
	*w = append(*w, p[:min(len(p), limit-len(*w))]...)
	return len(p), nil
}
