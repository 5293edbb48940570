package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
)

// Gap is a time at which the hub did not see the cluster of a folder, or some of its types.
type Gap struct {
	MirroredFolder
	From time.Time `json:"from"`
	// To is zero while the gap lasts.
	To     time.Time `json:"to,omitzero"`
	Reason string    `json:"reason"`
}

// String returns a text such as "east from 2026-03-01T05:15:38Z to 2026-03-01T05:17:02Z (HubStopped)".
func (g Gap) String() string {
	if g.To.IsZero() {
		return phrase.Line(fmt.Sprintf("%s since %s (%s)", g.Cluster, moment.Format(g.From), g.Reason))
	}
	return phrase.Line(fmt.Sprintf("%s from %s to %s (%s)", g.Cluster, moment.Format(g.From), moment.Format(g.To), g.Reason))
}

// Unpushed counts the changes for a folder that the hub has seen, and that are not in Git yet.
type Unpushed struct {
	MirroredFolder
	Changes int `json:"changes"`
	// Since is when the hub saw the oldest of them.
	Since time.Time `json:"since,omitzero"`
}

// String returns a text such as "2 changes of east since 2026-03-01T05:15:38Z".
func (u Unpushed) String() string {
	text := phrase.Count(u.Changes, "change") + " of " + phrase.Line(u.Cluster)
	if u.Since.IsZero() {
		return text
	}
	return text + " since " + moment.Format(u.Since)
}

// TargetStatus is what the hub says about the target of a folder.
type TargetStatus struct {
	*v1alpha1.GitTargetStatus
	// Stopped is true if no replica of the hub runs the target, so that the status is out of date.
	Stopped bool
	// Proposes is true if the target opens pull requests, so that its last commit need never reach the branch.
	Proposes bool
}

// gapsOf returns the gaps that a commit names for the branch's folders.
func (b Branch) gapsOf(commit *parsedCommit) []Gap {
	t := commit.trailers
	named := t.Gaps
	if t.Actor == "" && !t.UnobservedSince.IsZero() && len(named) == 0 {
		// This is the only way in which an earlier release has noted a gap.
		named = []commitmsg.Gap{{From: t.UnobservedSince, To: commit.Authored, Reason: string(v1alpha1.GapWatchInterrupted)}}
	}
	if len(named) == 0 {
		return nil
	}
	folders := slices.DeleteFunc(slices.Collect(maps.Values(b.Folders)), func(f MirroredFolder) bool { return f.Target != t.Target })
	if len(folders) == 0 && commit.Changes != nil {
		// The folder may have had another target then. A commit that cannot be read is reported where its changes are wanted.
		changed, _ := commit.Changes(Query{})
		for _, changes := range changed {
			folders = append(folders, b.Folders[changes.Path])
		}
	}
	var gaps []Gap
	for _, f := range folders {
		for _, gap := range named {
			gaps = append(gaps, Gap{MirroredFolder: f, From: gap.From.UTC(), To: gap.To.UTC(), Reason: gap.Reason})
		}
	}
	return gaps
}

// joinGaps returns the gaps with the latest first. Gaps of one folder and one reason that overlap become one, since
// several commits and the status can all name the same gap. joinGaps reorders its argument.
func joinGaps(gaps []Gap) []Gap {
	byKind := func(a, b Gap) int {
		return cmp.Or(strings.Compare(a.Target, b.Target), strings.Compare(a.Path, b.Path), strings.Compare(a.Reason, b.Reason))
	}
	// Of two gaps with the same start, the open one comes last. It is the same gap, in a status that is out of date.
	slices.SortFunc(gaps, func(a, b Gap) int { return cmp.Or(byKind(a, b), a.From.Compare(b.From), b.To.Compare(a.To)) })
	var joined []Gap
	for _, gap := range gaps {
		last := len(joined) - 1
		switch {
		case last < 0 || byKind(joined[last], gap) != 0 || gap.From.After(joined[last].To):
			joined = append(joined, gap)
		case gap.To.IsZero() && gap.From.After(joined[last].From):
			joined[last].To = time.Time{}
		default:
			joined[last].To = moment.Later(joined[last].To, gap.To)
		}
	}
	slices.SortStableFunc(joined, func(a, b Gap) int { return b.From.Compare(a.From) })
	return slices.Compact(joined)
}

// addBlindSpots notes on the page what the record of one branch lacks between the times of a query.
func (p *Page) addBlindSpots(c *branchCursor, q Query) {
	gaps := c.gaps
	for _, path := range slices.Sorted(maps.Keys(c.Statuses)) {
		f, status := c.Folders[path], c.Statuses[path]
		for _, gap := range status.Gaps {
			g := Gap{MirroredFolder: f, From: gap.From.UTC(), Reason: string(gap.Reason)}
			if gap.To != nil {
				g.To = gap.To.UTC()
			}
			gaps = append(gaps, g)
		}
		unpushed := Unpushed{MirroredFolder: f, Changes: int(status.Pending)}
		if status.PendingSince != nil {
			unpushed.Since = status.PendingSince.UTC()
		}
		// The status follows a push after a moment, and until then counts the pushed changes as pending.
		lastCommit := plumbing.NewHash(status.LastCommit)
		newest, hasCommit := c.newest[f.Target]
		isOutdated := unpushed.Changes > 0 && hasCommit && newest != lastCommit && c.Source.Has(lastCommit)
		if unpushed.Changes > 0 && !isOutdated && q.overlaps(unpushed.Since, time.Now()) {
			p.Unpushed = append(p.Unpushed, unpushed)
		}
		for _, request := range status.OpenPullRequests() {
			p.unmerged = append(p.unmerged, phrase.Line(request.URL))
		}
		if status.Stopped && (status.LastPushTime == nil || q.overlaps(status.LastPushTime.Time, time.Now())) {
			p.stopped = append(p.stopped, f.Cluster)
		}
	}
	for _, gap := range joinGaps(gaps) {
		if q.overlaps(gap.From, cmp.Or(gap.To, time.Now())) {
			p.Gaps = append(p.Gaps, gap)
		}
	}
}

// blindSpotWarnings returns the warnings that sum up the page's gaps and unpushed changes.
func (p *Page) blindSpotWarnings() (warnings []string) {
	if len(p.Gaps) > 0 {
		warnings = append(warnings, fmt.Sprintf("the record has %s in this time, and lacks whatever was changed and undone meanwhile: %s",
			phrase.Count(len(p.Gaps), "gap"), list(p.Gaps)))
	}
	if len(p.Unpushed) > 0 {
		warnings = append(warnings, "the hub has unpushed changes, which are pending and not shown: "+list(p.Unpushed))
	}
	return warnings
}

func list[T fmt.Stringer](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return phrase.List(texts, "; ")
}
