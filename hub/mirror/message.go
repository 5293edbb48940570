package mirror

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// commitDescription is what a commit says about what was done, and by whom.
type commitDescription struct {
	// text is the message without its trailers.
	text     string
	trailers commitmsg.Trailers
	// author is zero if the committer is also the author.
	author git.CommitIdentity
	// date is the author date, which is the time of every change that the trailers do not list.
	date time.Time
}

// describeWindow describes the commit that makes a window's edits. The text is the CommitRequest's message if there is
// one, and otherwise comes from one of the GitProvider's templates.
func describeWindow(config *Config, window closedWindow, edits []folder.Edit) commitDescription {
	d := commitDescription{
		author:   authorOf(config, window.changeOrigin),
		trailers: commitmsg.Trailers{Actor: window.actor, User: window.author.Username, Impersonator: window.author.Impersonator},
	}
	written := sets.New[*folder.LiveObject]()
	for _, edit := range edits {
		written.Insert(edit.LiveObject)
	}
	var times []commitmsg.ChangeTime
	for _, change := range window.changes {
		if written.Has(change.LiveObject) {
			d.trailers.FieldManagers = joinFieldManagers(d.trailers.FieldManagers, change.fieldManagers)
			d.date = moment.Later(d.date, change.lastMade)
			times = append(times, commitmsg.ChangeTime{Object: change.Identity(), First: change.firstMade, Last: change.lastMade})
		}
	}
	d.trailers.Changes = slices.DeleteFunc(times, func(t commitmsg.ChangeTime) bool {
		return t.First.Unix() == d.date.Unix() && t.Last.Unix() == d.date.Unix()
	})
	if window.request != nil {
		d.text = window.request.Message
		d.trailers.Request = string(window.request.UID)
		d.trailers.RequestedBy = window.request.Username
	}
	if strings.TrimSpace(d.text) != "" {
		return d
	}

	username := phrase.Line(window.author.Username)
	if config.CommitWindow == 0 && !window.coalesced && len(edits) == 1 {
		d.text = config.Messages.Event.Render(eventData(config, edits[0], username))
	} else {
		d.text = config.Messages.Group.Render(groupData(config, edits, username))
	}
	return d
}

// authorOf returns the Git author for the changes of an origin. Without attribution the name says what is known, so that
// nobody takes the committer for the author. The address stays the committer's, because a host may accept no other.
func authorOf(config *Config, origin changeOrigin) git.CommitIdentity {
	switch {
	case origin.listed:
		return git.CommitIdentity{}
	case origin.author != attribution.Author{}:
		return git.CommitIdentity{Name: origin.author.Name, Email: origin.author.Email}
	case origin.tool != "":
		return git.CommitIdentity{Name: phrase.Line(origin.tool) + " (user unknown)", Email: config.Committer.Email}
	default:
		return git.CommitIdentity{Name: "unknown", Email: config.Committer.Email}
	}
}

// describeSnapshot describes the commit in which a resync edits the documents of one type.
func describeSnapshot(config *Config, t spoke.Type, list listInfo, edits []folder.Edit, now time.Time) commitDescription {
	text := config.Messages.Reconcile.Render(commitmsg.ReconcileData{
		Source: sourceData(config), Count: len(edits), Revision: phrase.Line(list.revision),
		Group: t.Group, Version: t.Version, Resource: t.Resource, APIVersion: t.APIVersion(),
	})
	d := commitDescription{text: text, trailers: commitmsg.Trailers{UnobservedSince: list.unobservedSince}, date: now}
	// An object's managedFields say when it was written during the gap. A delete has left no such trace.
	for _, edit := range edits {
		written := edit.Object.ChangedAt
		if edit.Operation != spoke.Delete && wasWrittenBetween(written, list.unobservedSince, now) {
			d.trailers.Changes = append(d.trailers.Changes, commitmsg.ChangeTime{Object: edit.Identity(), First: written, Last: written})
		}
	}
	return d
}

// describeMigration describes the commit that adds recovery records to a folder that an earlier release has written.
func describeMigration(config *Config, now time.Time) commitDescription {
	return commitDescription{text: config.ClusterName + ": snapshot that adds recovery records", date: now}
}

// rotationNotice returns the paragraph that names the objects whose credentials a commit takes out of the clear, or "".
func rotationNotice(outcome folder.EditPlan) string {
	exposed := sets.New(outcome.Exposed...)
	var names []string
	for _, edit := range outcome.Edits {
		if exposed.Has(edit.Identity()) {
			names = append(names, phrase.Line(edit.Identity().String()))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "\n\nEarlier commits have credentials of these objects in the clear. Rotate those credentials.\n" + strings.Join(names, "\n")
}

// eventData returns the values for the template of a commit with a single event.
func eventData(config *Config, edit folder.Edit, username string) commitmsg.EventData {
	r := resourceData(edit)
	return commitmsg.EventData{
		Source: sourceData(config), Username: username, Operation: string(edit.Operation), APIVersion: edit.Type.APIVersion(),
		Group: r.Group, Version: r.Version, Resource: r.Resource, Namespace: r.Namespace, Name: r.Name,
	}
}

// groupData returns the values for the template of a commit with a whole window.
func groupData(config *Config, edits []folder.Edit, username string) commitmsg.GroupData {
	group := commitmsg.GroupData{Source: sourceData(config), Author: username, Count: len(edits), Operations: map[string]int{}}
	for _, edit := range edits {
		group.Operations[string(edit.Operation)]++
		group.Resources = append(group.Resources, resourceData(edit))
	}
	return group
}

func sourceData(config *Config) commitmsg.Source {
	return commitmsg.Source{Cluster: config.ClusterName, GitTarget: config.Name.Name}
}

func resourceData(edit folder.Edit) commitmsg.Resource {
	return commitmsg.Resource{
		Group: edit.Type.Group, Version: edit.Type.Version, Resource: edit.Type.Resource,
		Namespace: phrase.Line(edit.Object.Namespace), Name: phrase.Line(edit.Object.Name),
	}
}
