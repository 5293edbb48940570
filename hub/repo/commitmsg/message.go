// Package commitmsg writes and parses the messages of Tideway's commits. A message consists of a text, which comes from
// a GitProvider's template, and of Git trailers that say which cluster, target and user the commit is for.
//
// The trailers cannot be forged through a template or a name: every message ends in Tideway's own trailers, and has no
// other line that starts with "Tideway-".
package commitmsg

import (
	"cmp"
	"sync"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// Source is the part of the data that all templates share: the cluster and the GitTarget that a commit is made for.
// Users' templates refer to the fields of the data types by name, so no field may be renamed.
type Source struct {
	Cluster string
	// GitTarget is the name of the GitTarget.
	GitTarget string
}

// Resource names one changed object in GroupData.
type Resource struct{ Group, Version, Resource, Namespace, Name string }

// EventData is the data of eventTemplate, which describes a commit of a single watch event.
type EventData struct {
	Source
	Operation, Group, Version, Resource, Namespace, Name, APIVersion string
	// Username is the cluster user who made the change, or empty if that is not known.
	Username string
}

// GroupData is the data of groupTemplate, which describes a commit of the changes that one commit window has grouped.
type GroupData struct {
	Source
	// Author is the cluster user who made the changes, or empty if that is not known.
	Author string
	Count  int
	// Operations counts the changes by operation, such as "UPDATE".
	Operations map[string]int
	Resources  []Resource
}

// ReconcileData is the data of reconcileTemplate, which describes a snapshot commit for one resource type.
type ReconcileData struct {
	Source
	Count                                          int
	Group, Version, Resource, APIVersion, Revision string
}

// The default templates. objectName is the part that prints an object as, for example, "deployments.apps shop/web".
const (
	objectName   = `{{.Resource}}{{with .Group}}.{{.}}{{end}} {{with .Namespace}}{{.}}/{{end}}{{.Name}}`
	defaultEvent = `{{.Cluster}}: {{.Operation}} ` + objectName
	defaultGroup = `{{.Cluster}}: {{if eq .Count 1}}` +
		`{{range $operation, $_ := .Operations}}{{$operation}}{{end}} {{with index .Resources 0}}` + objectName + `{{end}}` +
		`{{else}}{{.Count}} changes` + "\n\n" +
		`{{range $i, $_ := .Resources}}{{if eq $i 50}}...{{break}}{{end}}` + objectName + "\n" + `{{end}}{{end}}`
	defaultReconcile = `{{.Cluster}}: snapshot of {{.Resource}}{{with .Group}}.{{.}}{{end}}, {{.Count}} changed`
)

// Templates holds the parsed message templates of a GitProvider.
type Templates struct {
	Event     Template[EventData]
	Group     Template[GroupData]
	Reconcile Template[ReconcileData]
}

// Parse parses a GitProvider's templates, and runs each on sample data to catch mistakes such as an unknown field.
// An empty template stands for the default. The error is a *problem.Problem that names the template.
func Parse(spec v1alpha1.MessageTemplates) (*Templates, error) {
	if spec == (v1alpha1.MessageTemplates{}) {
		return defaults()
	}
	return parseAll(spec)
}

// defaults parses the default templates once for all targets, because a fleet has a target for each of its clusters.
var defaults = sync.OnceValues(func() (*Templates, error) { return parseAll(v1alpha1.MessageTemplates{}) })

func parseAll(spec v1alpha1.MessageTemplates) (*Templates, error) {
	source := Source{Cluster: "east", GitTarget: "shop"}
	sample := Resource{Group: "apps", Version: "v1", Resource: "deployments", Namespace: "shop", Name: "web"}
	event, eventErr := parseTemplate("eventTemplate", spec.EventTemplate, defaultEvent, EventData{
		Source: source, Operation: "UPDATE", Username: "user", APIVersion: "apps/v1",
		Group: sample.Group, Version: sample.Version, Resource: sample.Resource, Namespace: sample.Namespace, Name: sample.Name,
	})
	group, groupErr := parseTemplate("groupTemplate", spec.GroupTemplate, defaultGroup, GroupData{
		Source: source, Author: "user", Count: 2, Operations: map[string]int{"UPDATE": 2}, Resources: []Resource{sample, sample},
	})
	reconcile, reconcileErr := parseTemplate("reconcileTemplate", spec.ReconcileTemplate, defaultReconcile, ReconcileData{
		Source: source, Count: 2, Group: sample.Group, Version: sample.Version, Resource: sample.Resource, APIVersion: "apps/v1", Revision: "1",
	})
	if err := cmp.Or(eventErr, groupErr, reconcileErr); err != nil {
		return nil, problem.New(v1alpha1.CommitConfigInvalidReason, "correct spec.commit.message.%v", err)
	}
	return &Templates{Event: event, Group: group, Reconcile: reconcile}, nil
}
