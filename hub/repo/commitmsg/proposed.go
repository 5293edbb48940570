package commitmsg

import (
	"regexp"
	"strconv"
	"strings"
)

// BranchPosition says for which pull request's branch a commit was made, and as which of the hub's commits there.
type BranchPosition struct {
	Name string
	// Number counts from 1.
	Number int
}

// String returns the value of the trailer, such as "tideway-prod-5d41402a/alice-2bd806-20260301-051538 1".
func (p BranchPosition) String() string { return p.Name + " " + strconv.Itoa(p.Number) }

func parseBranchPosition(value string) BranchPosition {
	name, text, _ := strings.Cut(value, " ")
	// A number that does not parse becomes 0, which no commit has.
	number, _ := strconv.Atoi(text)
	return BranchPosition{Name: name, Number: number}
}

// ProposedAction says what a commit of a pull request does to an object.
type ProposedAction string

// The actions of a ProposedChange.
const (
	Creates ProposedAction = "create"
	Updates ProposedAction = "update"
	Deletes ProposedAction = "delete"
	// Withdraws takes back what the pull request's earlier commits have proposed for the object.
	Withdraws ProposedAction = "withdraw"
)

// ProposedChange is one object's change in a commit of a pull request. From these, a hub that starts learns what its
// pull requests are about.
type ProposedChange struct {
	ChangeTime
	Action ProposedAction
	// State is a keyed digest of the object after the change, and Event is one of that object's resourceVersion.
	State, Event string
}

// String returns the value of the change's trailer, such as "update 3c1f9a07be52 90ab41d7c2e6 2026-03-01T05:15:38Z Deployment.apps shop/web".
func (c ProposedChange) String() string {
	return strings.Join([]string{string(c.Action), c.State, c.Event, c.ChangeTime.String()}, " ")
}

func parseProposedChange(value string) (ProposedChange, bool) {
	words := strings.SplitN(value, " ", 4)
	if len(words) != 4 {
		return ProposedChange{}, false
	}
	when, ok := parseChangeTime(words[3])
	return ProposedChange{ChangeTime: when, Action: ProposedAction(words[0]), State: words[1], Event: words[2]}, ok
}

// indentedProposal matches the trailer of a ProposedChange, which Git indents in the message of a squash.
var indentedProposal = regexp.MustCompile(`(?m)^[ \t]*` + proposesTrailer + ": ")

// NamesProposal reports whether a message has the trailer of a ProposedChange. In a commit that a hub has made, only the real
// trailers count, because the text before them may come from a user.
func NamesProposal(message string, isByHub bool) bool {
	if !strings.Contains(message, proposesTrailer) {
		return false
	}
	if isByHub {
		return strings.Contains(message[lastBlankLine(strings.TrimRight(message, "\n"))+1:], "\n"+proposesTrailer+": ")
	}
	return indentedProposal.MatchString(message)
}
