package history

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke/manifest"
)

// trailersStart is the start of the first of a hub's trailers.
const trailersStart = "Tideway-Cluster: "

// parseProposal takes apart the message of a commit that comes from a pull request. A squash has the trailers of each
// squashed commit, which git indents. If they name several targets or users, the commit counts as its Git author's own.
func (c *parsedCommit) parseProposal() {
	text, all := splitProposals(c.Message)
	isOfAnother := func(t commitmsg.Trailers) bool { return t.Target != all[0].Target || t.User != all[0].User }
	if len(all) == 0 || slices.ContainsFunc(all, isOfAnother) {
		return
	}
	c.text, c.trailers, c.fromCluster = text, all[0], true
	// A rebase keeps the author date, and a squash has the date of the merge.
	c.hubsAuthor = c.ByTideway || len(all) == 1 && !c.Authored.After(all[0].Committed)

	times := changeTimes{}
	for i, t := range all {
		for _, change := range t.Changes {
			times.add(change)
		}
		for _, change := range t.Proposes {
			times.add(change.ChangeTime)
		}
		if i > 0 {
			c.trailers.Gaps = append(c.trailers.Gaps, t.Gaps...)
			c.trailers.FieldManagers = sortedSet(append(c.trailers.FieldManagers, t.FieldManagers...))
		}
	}
	c.trailers.Changes = times.sorted()
}

// splitProposals returns a message without a hub's trailers, and each paragraph of those trailers that proposes a change.
func splitProposals(message string) (text string, all []commitmsg.Trailers) {
	var rest, paragraph strings.Builder
	// The added line ends the last paragraph.
	for line := range strings.Lines(message + "\n\n") {
		trimmed := strings.TrimSpace(line)
		if strings.HasPrefix(trimmed, trailersStart) || paragraph.Len() > 0 && strings.HasPrefix(trimmed, "Tideway-") {
			paragraph.WriteString(trimmed + "\n")
			continue
		}
		if paragraph.Len() == 0 {
			rest.WriteString(line)
			continue
		}
		if _, trailers := commitmsg.Split("subject\n\n" + paragraph.String()); len(trailers.Proposes) > 0 {
			all = append(all, trailers)
		}
		paragraph.Reset()
	}
	return strings.TrimSpace(rest.String()), all
}

// squashedTitle matches the title that a hub gives to a user's pull request, with the number that a host adds to it.
var squashedTitle = regexp.MustCompile(`^(?:Create|Update|Delete|Change) [^\n]+ \(by ([^\n]+) on \S+\)(?: \([#!]\d+\))?(?:\n|$)`)

// parseSquashedTitle takes the user from the subject of a squash that has kept only the title of its pull request.
// Such a commit does not say when its changes were made, so they count at the time of the merge.
func (c *parsedCommit) parseSquashedTitle() {
	if match := squashedTitle.FindStringSubmatch(c.text); match != nil {
		// A title has zero-width spaces where a name could otherwise mention someone.
		c.trailers.User = strings.ReplaceAll(match[1], "\u200b", "")
	}
}

// changeTimes has, for each object, the time from its first change to its last.
type changeTimes map[manifest.Identity]commitmsg.ChangeTime

func (t changeTimes) add(change commitmsg.ChangeTime) {
	known := t[change.Object]
	change.First, change.Last = moment.Earlier(known.First, change.First), moment.Later(known.Last, change.Last)
	t[change.Object] = change
}

func (t changeTimes) sorted() []commitmsg.ChangeTime {
	return slices.SortedFunc(maps.Values(t), func(a, b commitmsg.ChangeTime) int { return a.Object.Compare(b.Object) })
}

// takeTimesOf makes a merge's changes in a folder count at the times of the proposed commits that it brings in.
// An object that someone has changed further in the pull request has its final state only by the time of the merge.
func (c *parsedCommit) takeTimesOf(broughtIn []*parsedCommit, log git.Log, reader *ChangeReader, folder string) error {
	if !slices.ContainsFunc(broughtIn, func(other *parsedCommit) bool { return other.Proposed }) {
		return nil
	}
	times := changeTimes{}
	for _, other := range broughtIn {
		changes, err := reader.Changes(log, other.LogCommit, folder)
		if err != nil {
			return err
		}
		for _, change := range changes {
			span := c.defaultTime()
			if other.Proposed {
				span = other.timeOf(change.Identity())
			}
			times.add(commitmsg.ChangeTime{Object: change.Identity(), First: span.first, Last: span.last})
		}
	}
	c.trailers.Changes, c.mergesProposals = times.sorted(), true
	return nil
}
