package mirror

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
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
}

// describeWindow describes the commit that makes a window's edits. The text is the CommitRequest's message if there is
// one, and otherwise comes from one of the GitProvider's templates.
func describeWindow(config *Config, window closedWindow, edits []folder.Edit) commitDescription {
	d := commitDescription{
		author:   git.CommitIdentity{Name: window.author.Name, Email: window.author.Email},
		trailers: commitmsg.Trailers{User: window.author.Username, Impersonator: window.author.Impersonator},
	}
	written := sets.New[*folder.LiveObject]()
	for _, edit := range edits {
		written.Insert(edit.LiveObject)
	}
	for _, change := range window.changes {
		if written.Has(change.LiveObject) {
			d.trailers.FieldManagers = joinFieldManagers(d.trailers.FieldManagers, change.fieldManagers)
		}
	}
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

// describeSnapshot describes the commit in which a resync makes count edits to the documents of one type.
func describeSnapshot(config *Config, t spoke.Type, list listInfo, count int) commitDescription {
	text := config.Messages.Reconcile.Render(commitmsg.ReconcileData{
		Source: sourceData(config), Count: count, Revision: phrase.Line(list.revision),
		Group: t.Group, Version: t.Version, Resource: t.Resource, APIVersion: t.APIVersion(),
	})
	return commitDescription{text: text, trailers: commitmsg.Trailers{UnobservedSince: list.unobservedSince}}
}

// describeMigration describes the commit that adds recovery records to a folder that an earlier release has written.
func describeMigration(config *Config) commitDescription {
	return commitDescription{text: config.ClusterName + ": snapshot that adds recovery records"}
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
