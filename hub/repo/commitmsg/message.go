// Package commitmsg writes commit messages. Whatever a template or a name holds, the message ends in
// Tideway's own trailers and has no others that start with "Tideway-".
package commitmsg

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Origin says how the hub learned of the changes in a commit.
type Origin string

// The origins.
const (
	// OriginEvent is changes that were seen as they happened.
	OriginEvent Origin = "event"
	// OriginSnapshot is differences between a list and the folder.
	OriginSnapshot Origin = "snapshot"
	// OriginCoalesced is several windows that were merged to stay within the memory budget.
	OriginCoalesced Origin = "coalesced"
)

// Source is the target that a commit is made for.
type Source struct {
	Cluster string
	// GitTarget is the target's name.
	GitTarget string
}

// Resource names one object.
type Resource struct{ Group, Version, Resource, Namespace, Name string }

// Event is the data of the event template.
type Event struct {
	Source
	Operation, Group, Version, Resource, Namespace, Name, APIVersion string
	// Username is who made the change, where that is known.
	Username string
}

// Group is the data of the group template.
type Group struct {
	Source
	// Author is who made the changes, where that is known.
	Author     string
	Count      int
	Operations map[string]int
	Resources  []Resource
}

// Reconcile is the data of the reconcile template.
type Reconcile struct {
	Source
	Count                                          int
	Group, Version, Resource, APIVersion, Revision string
}

const (
	objectName   = `{{.Resource}}{{with .Group}}.{{.}}{{end}} {{with .Namespace}}{{.}}/{{end}}{{.Name}}`
	defaultEvent = `{{.Cluster}}: {{.Operation}} ` + objectName
	defaultGroup = `{{.Cluster}}: {{if eq .Count 1}}` +
		`{{range $operation, $_ := .Operations}}{{$operation}}{{end}} {{with index .Resources 0}}` + objectName + `{{end}}` +
		`{{else}}{{.Count}} changes` + "\n\n" +
		`{{range $i, $_ := .Resources}}{{if eq $i 50}}...{{break}}{{end}}` + objectName + "\n" + `{{end}}{{end}}`
	defaultReconcile = `{{.Cluster}}: snapshot of {{.Resource}}{{with .Group}}.{{.}}{{end}}, {{.Count}} changed`
)

// Templates are a provider's parsed message templates.
type Templates struct {
	Event     Template[Event]
	Group     Template[Group]
	Reconcile Template[Reconcile]
}

// Parse parses the templates and tries each on a sample. It returns a *problem.Problem for one that fails.
func Parse(spec v1alpha1.MessageTemplates) (*Templates, error) {
	if spec == (v1alpha1.MessageTemplates{}) {
		return defaults()
	}
	return parseAll(spec)
}

// defaults are shared, since a fleet has a target for each cluster.
var defaults = sync.OnceValues(func() (*Templates, error) { return parseAll(v1alpha1.MessageTemplates{}) })

func parseAll(spec v1alpha1.MessageTemplates) (*Templates, error) {
	source := Source{Cluster: "east", GitTarget: "shop"}
	sample := Resource{Group: "apps", Version: "v1", Resource: "deployments", Namespace: "shop", Name: "web"}
	event, eventErr := parseTemplate("eventTemplate", spec.EventTemplate, defaultEvent, Event{
		Source: source, Operation: "UPDATE", Username: "user", APIVersion: "apps/v1",
		Group: sample.Group, Version: sample.Version, Resource: sample.Resource, Namespace: sample.Namespace, Name: sample.Name,
	})
	group, groupErr := parseTemplate("groupTemplate", spec.GroupTemplate, defaultGroup, Group{
		Source: source, Author: "user", Count: 2, Operations: map[string]int{"UPDATE": 2}, Resources: []Resource{sample, sample},
	})
	reconcile, reconcileErr := parseTemplate("reconcileTemplate", spec.ReconcileTemplate, defaultReconcile, Reconcile{
		Source: source, Count: 2, Group: sample.Group, Version: sample.Version, Resource: sample.Resource, APIVersion: "apps/v1", Revision: "1",
	})
	if err := cmp.Or(eventErr, groupErr, reconcileErr); err != nil {
		return nil, problem.New(v1alpha1.CommitConfigInvalidReason, "correct spec.commit.message.%v", err)
	}
	return &Templates{Event: event, Group: group, Reconcile: reconcile}, nil
}

// Trailers are the facts that every commit carries.
type Trailers struct {
	Cluster, ClusterID, Target string
	Origin                     Origin
	// UnobservedSince is when the gap before a snapshot began, if that is known.
	UnobservedSince time.Time
	// User is the author's name on the cluster, and Impersonator who has acted as that user.
	User, Impersonator string
	FieldManagers      []string
	// Request is the UID of the CommitRequest that the commit answers.
	Request, RequestedBy string
}

// forgedLine matches the start of a line that Git would read as one of our trailers or as the end of the message,
// or that a Git host would credit to a person.
var forgedLine = regexp.MustCompile(`(?im)^(tideway-|co-authored-by|---|# -+ >8)`)

// Compose returns a whole commit message.
func (t Trailers) Compose(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	text = forgedLine.ReplaceAllString(strings.TrimSpace(text), "> $1")
	message := fmt.Sprintf("%s\n\nTideway-Cluster: %s\nTideway-Cluster-ID: %s\nTideway-Target: %s\nTideway-Origin: %s\n",
		text, t.Cluster, t.ClusterID, t.Target, t.Origin)
	if !t.UnobservedSince.IsZero() {
		message += "Tideway-Unobserved-Since: " + t.UnobservedSince.UTC().Format(time.RFC3339) + "\n"
	}
	add := func(key, value string) {
		value = phrase.Line(value)
		if value != "" {
			message += key + ": " + value + "\n"
		}
	}
	add("Tideway-User", t.User)
	add("Tideway-Impersonator", t.Impersonator)
	for _, manager := range t.FieldManagers {
		add("Tideway-Field-Manager", manager)
	}
	add(requestTrailer, t.Request)
	add("Tideway-Requested-By", t.RequestedBy)
	return message
}

const requestTrailer = "Tideway-Commit-Request"

// Answers reports whether a message is that of the commit for a CommitRequest.
func Answers(message, uid string) bool {
	return IsOurs(message) && strings.Contains(message, "\n"+requestTrailer+": "+uid+"\n")
}

// IsOurs reports whether Tideway has written a commit message. One that only quotes such messages, as a squashed
// merge does, has further text after their trailers or indents them.
func IsOurs(message string) bool {
	message = strings.TrimSpace(message)
	return strings.HasPrefix(message[strings.LastIndex(message, "\n\n")+1:], "\nTideway-Cluster: ")
}

// Split returns the text of a message, and its trailers if Tideway has written it.
func Split(message string) (text string, t Trailers) {
	message = strings.TrimSpace(message)
	if !IsOurs(message) {
		return message, t
	}
	end := strings.LastIndex(message, "\n\n")
	fields := map[string]*string{
		"Tideway-Cluster": &t.Cluster, "Tideway-Cluster-ID": &t.ClusterID, "Tideway-Target": &t.Target, "Tideway-Origin": (*string)(&t.Origin),
		"Tideway-User": &t.User, "Tideway-Impersonator": &t.Impersonator, requestTrailer: &t.Request, "Tideway-Requested-By": &t.RequestedBy,
	}
	for line := range strings.Lines(message[end+2:]) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ": "); {
		case fields[key] != nil:
			*fields[key] = value
		case key == "Tideway-Field-Manager":
			t.FieldManagers = append(t.FieldManagers, value)
		case key == "Tideway-Unobserved-Since":
			t.UnobservedSince, _ = time.Parse(time.RFC3339, value)
		}
	}
	return message[:end], t
}
