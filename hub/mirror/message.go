package mirror

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
)

// commitDescription is what a commit says of what was done, and by whom.
type commitDescription struct {
	text     string
	trailers commitmsg.Trailers
	// author is zero if the committer is the author.
	author git.Person
}

func (p *commitPlanner) creditOf(b closedWindow, edits []folder.Edit) commitDescription {
	c := commitDescription{
		author:   git.Person{Name: b.author.Name, Email: b.author.Email},
		trailers: commitmsg.Trailers{User: b.author.Username, Impersonator: b.author.Impersonator},
	}
	written := sets.New[*folder.Item]()
	for _, edit := range edits {
		written.Insert(edit.Item)
	}
	for _, change := range b.changes {
		if written.Has(change.Item) {
			c.trailers.FieldManagers = joinManagers(c.trailers.FieldManagers, change.managers)
		}
	}
	if b.request != nil {
		c.text, c.trailers.Request, c.trailers.RequestedBy = b.request.Message, string(b.request.UID), b.request.Username
	}
	switch username := phrase.Line(b.author.Username); {
	case strings.TrimSpace(c.text) != "":
	case p.config.CommitWindow == 0 && !b.coalesced && len(edits) == 1:
		c.text = p.config.Messages.Event.Render(p.eventOf(edits[0], username))
	default:
		c.text = p.config.Messages.Group.Render(p.groupOf(edits, username))
	}
	return c
}

func (p *commitPlanner) source() commitmsg.Source {
	return commitmsg.Source{Cluster: p.config.ClusterName, GitTarget: p.config.Name.Name}
}

func resourceOf(edit folder.Edit) commitmsg.Resource {
	return commitmsg.Resource{
		Group: edit.Type.Group, Version: edit.Type.Version, Resource: edit.Type.Resource,
		Namespace: phrase.Line(edit.Object.Namespace), Name: phrase.Line(edit.Object.Name),
	}
}

func (p *commitPlanner) eventOf(edit folder.Edit, username string) commitmsg.Event {
	r := resourceOf(edit)
	return commitmsg.Event{
		Source: p.source(), Username: username, Operation: string(edit.Operation), APIVersion: edit.Type.APIVersion(),
		Group: r.Group, Version: r.Version, Resource: r.Resource, Namespace: r.Namespace, Name: r.Name,
	}
}

func (p *commitPlanner) groupOf(edits []folder.Edit, username string) commitmsg.Group {
	group := commitmsg.Group{Source: p.source(), Author: username, Count: len(edits), Operations: map[string]int{}}
	for _, edit := range edits {
		group.Operations[string(edit.Operation)]++
		group.Resources = append(group.Resources, resourceOf(edit))
	}
	return group
}
