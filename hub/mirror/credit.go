package mirror

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/hub/message"
	"tideway.dev/tideway/internal/phrase"
)

// credit is what a commit says of what was done, and by whom.
type credit struct {
	text     string
	trailers message.Trailers
	// author is zero if the committer is the author.
	author git.Person
}

func (p *planner) creditOf(b batch, edits []folder.Edit) credit {
	c := credit{
		author:   git.Person{Name: b.author.Name, Email: b.author.Email},
		trailers: message.Trailers{User: b.author.Username, Impersonator: b.author.Impersonator},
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

func (p *planner) source() message.Source {
	return message.Source{Cluster: p.config.ClusterName, GitTarget: p.config.Name.Name}
}

func resourceOf(edit folder.Edit) message.Resource {
	return message.Resource{
		Group: edit.Type.Group, Version: edit.Type.Version, Resource: edit.Type.Resource,
		Namespace: phrase.Line(edit.Object.Namespace), Name: phrase.Line(edit.Object.Name),
	}
}

func (p *planner) eventOf(edit folder.Edit, username string) message.Event {
	r := resourceOf(edit)
	return message.Event{
		Source: p.source(), Username: username, Operation: string(edit.Operation), APIVersion: edit.Type.APIVersion(),
		Group: r.Group, Version: r.Version, Resource: r.Resource, Namespace: r.Namespace, Name: r.Name,
	}
}

func (p *planner) groupOf(edits []folder.Edit, username string) message.Group {
	group := message.Group{Source: p.source(), Author: username, Count: len(edits), Operations: map[string]int{}}
	for _, edit := range edits {
		group.Operations[string(edit.Operation)]++
		group.Resources = append(group.Resources, resourceOf(edit))
	}
	return group
}
