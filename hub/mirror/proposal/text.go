package proposal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/internal/phrase"
)

const (
	maxTitle = 200
	// maxTable bounds the table of changes in bytes. It keeps the latest changes.
	maxTable = 20_000
	// maxNamed is how many objects or files a paragraph names.
	maxNamed = 10
)

// Subject says what a target's pull requests are about.
type Subject struct {
	// Target is the namespace/name of the GitTarget.
	Cluster, Target, Base string
}

var (
	titleVerbs = map[commitmsg.ProposedAction]string{commitmsg.Creates: "Create", commitmsg.Updates: "Update", commitmsg.Deletes: "Delete"}
	tableVerbs = map[commitmsg.ProposedAction]string{
		commitmsg.Creates: "created", commitmsg.Updates: "changed", commitmsg.Deletes: "deleted", commitmsg.Withdraws: "changed back",
	}
)

// Title returns the title for a pull request that has the title current, which is empty for a new one.
// A title that a person has given stays, whether on the host or through a CommitRequest.
func (s Subject) Title(c Content, current string) string {
	var earlier Content
	isGenerated := current == ""
	for _, commit := range c.Commits {
		earlier.Add(commit)
		isGenerated = isGenerated || current == s.generatedTitle(earlier)
	}
	switch requested, isRequested := c.Requested(); {
	case !isGenerated:
		return current
	case isRequested:
		return TitleOf(requested.Subject)
	default:
		return s.generatedTitle(c)
	}
}

// TitleOf returns the first line of a CommitRequest's message as a title. The history reads the author of a squash from the
// "(by" of a generated title, so this title must not pass for one.
func TitleOf(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return strings.ReplaceAll(plainTitle(line), "(by ", "(by\u200b ")
}

func plainTitle(text string) string {
	// A message may have been made inert before, and phrase.Line would turn its zero-width spaces into spaces.
	return githost.Plain(phrase.Cut(phrase.Line(strings.ReplaceAll(text, "\u200b", "")), maxTitle))
}

// generatedTitle returns a title such as "Update Deployment shop/web (by alice on prod-eu)". A host that squashes a request
// may keep nothing of its commits, so the title has to name the user.
func (s Subject) generatedTitle(c Content) string {
	what := "Change " + phrase.Count(len(c.latest), "object")
	if len(c.latest) == 1 {
		object := c.Objects()[0]
		what = cmp.Or(titleVerbs[c.netAction(object)], "Change") + " " + phrase.Cut(phrase.Line(object.String()), maxTitle/2)
	}
	if len(c.Commits) == 0 || c.Commits[0].User == "" {
		return plainTitle(what + " (on " + s.Cluster + ")")
	}
	return plainTitle(what + " (by " + c.Commits[0].User + " on " + s.Cluster + ")")
}

// Body returns the text of a pull request whose text is current, with the hub's part brought up to date.
// conflicts are the files in which the base has other changes of the same lines.
func (s Subject) Body(c Content, conflicts []string, current string) string {
	return withOwnPart(current, s.paragraphs(c, conflicts), c.Record())
}

// WithdrawnBody is like Body for a pull request that the hub is about to close. Nobody has declined its changes, so the
// record does not keep them from being proposed again.
func (s Subject) WithdrawnBody(c Content, current string) string {
	return withOwnPart(current, s.paragraphs(c, nil), Record{})
}

// SameBody reports whether two texts differ at most in the line endings and the outer spaces, which hosts change.
func SameBody(a, b string) bool {
	normalize := func(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) }
	return normalize(a) == normalize(b)
}

func withOwnPart(current string, paragraphs []string, record Record) string {
	before, _, after := splitBody(current)
	parts := slices.Concat([]string{before, beginLine}, paragraphs, []string{record.line(), after})
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

func (s Subject) paragraphs(c Content, conflicts []string) []string {
	paragraphs := []string{
		fmt.Sprintf("These changes were made on the cluster %s, and the branch %s does not have them.", githost.Code(s.Cluster), githost.Code(s.Base)),
		table(c),
	}
	var reverted []string
	for _, object := range c.Objects() {
		if c.IsReverted(object) {
			reverted = append(reverted, object.String())
		}
	}
	if len(reverted) > 0 {
		paragraphs = append(paragraphs, "**Reverted on the cluster.** Flux, Argo CD or a controller has reverted the change to "+
			codeList(reverted)+". This pull request may be the only copy, so it stays open.")
	}
	if len(conflicts) > 0 {
		paragraphs = append(paragraphs, "**Conflict.** The base branch has other changes of the same lines in "+codeList(conflicts)+
			". Merge the base into this branch by hand, or close this pull request.")
	}
	return append(paragraphs, "Tideway keeps this text up to date for the GitTarget "+githost.Code(s.Target)+
		". If you close this pull request, its changes are not proposed again until their objects change again.")
}

// table returns the table that says who has changed what, and when.
func table(c Content) string {
	var rows []string
	size, omitted := 0, 0
	for _, commit := range slices.Backward(c.Commits) {
		for _, change := range slices.Backward(commit.Changes) {
			if size > maxTable {
				omitted++
				continue
			}
			row := fmt.Sprintf("| %s | %s | %s | %s |", change.Last.UTC().Format(time.DateTime), commit.who(),
				cmp.Or(tableVerbs[change.Action], "changed"), githost.Code(phrase.Line(change.Object.String())))
			rows = append(rows, row)
			size += len(row)
		}
	}
	slices.Reverse(rows)
	text := "| When (UTC) | Who | What | Object |\n|---|---|---|---|\n" + strings.Join(rows, "\n")
	if omitted > 0 {
		text += "\n\nThe commits name " + phrase.Count(omitted, "earlier change") + "."
	}
	return text
}

func (c Commit) who() string {
	switch {
	case c.Author == "":
		return "not seen"
	case c.User == "" || c.User == c.Author:
		return githost.Code(phrase.Line(c.Author))
	default:
		return githost.Code(phrase.Line(c.Author + " (" + c.User + ")"))
	}
}

func codeList(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxNamed)] {
		quoted = append(quoted, githost.Code(phrase.Line(name)))
	}
	if len(names) > maxNamed {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	return strings.Join(quoted, ", ")
}

// UndoneComment returns the comment for closing a pull request whose changes a person has undone. by may be empty.
func (s Subject) UndoneComment(by string) string {
	who := "Someone"
	if by != "" {
		who = "The user " + githost.Code(phrase.Line(by))
	}
	return who + " has undone this change by hand on the cluster " + githost.Code(s.Cluster) + ", so there is nothing left to merge."
}

// RedundantComment returns the comment for closing a pull request whose changes have reached the base in another way.
func (s Subject) RedundantComment() string {
	return "The branch " + githost.Code(s.Base) + " has all of these changes by now, so there is nothing left to merge."
}
