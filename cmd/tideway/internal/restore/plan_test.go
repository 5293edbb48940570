package restore

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/manifest"
)

var jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}

func objectOf(kind, namespace, name string) export.FolderObject {
	return export.FolderObject{Identity: manifest.Identity{GroupKind: schema.ParseGroupKind(kind), Namespace: namespace, Name: name}}
}

func parse(t *testing.T, text string) manifest.Fields {
	t.Helper()
	fields, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	return fields
}

func TestDecide(t *testing.T) {
	failure := errors.New("failure")
	update := Options{UpdateExisting: true}
	for why, c := range map[string]struct {
		facts   objectFacts
		options Options
		want    StepAction
		hasNote bool
	}{
		"a missing object is created":             {want: Create},
		"a caveat is passed on":                   {facts: objectFacts{caveat: "empty"}, want: Create, hasNote: true},
		"an unlistable object is tried":           {facts: objectFacts{existenceUnknown: true}, want: Create, hasNote: true},
		"an unserved kind fails":                  {facts: objectFacts{unservedErr: failure}, want: Fail, hasNote: true},
		"an equal object is unchanged":            {facts: objectFacts{exists: true}, options: update, want: Unchanged},
		"a different object is kept by default":   {facts: objectFacts{exists: true, differs: true}, want: Keep, hasNote: true},
		"a different object is updated if asked":  {facts: objectFacts{exists: true, differs: true}, options: update, want: Update},
		"an object that is being deleted fails":   {facts: objectFacts{exists: true, beingDeleted: true}, want: Fail, hasNote: true},
		"an encrypted Secret cannot be created":   {facts: objectFacts{decryptErr: failure}, want: Fail, hasNote: true},
		"an encrypted Secret that exists is kept": {facts: objectFacts{decryptErr: failure, exists: true}, want: Keep, hasNote: true},
		"an encrypted Secret cannot be updated": {
			facts: objectFacts{decryptErr: failure, exists: true}, options: update, want: Fail, hasNote: true,
		},
		"a Job is not run again": {facts: objectFacts{kind: jobKind}, want: Skip, hasNote: true},
		"nor is a Pod":           {facts: objectFacts{kind: schema.GroupKind{Kind: "Pod"}}, want: Skip, hasNote: true},
		"a Job is not updated either": {
			facts: objectFacts{kind: jobKind, exists: true, differs: true}, options: update, want: Skip, hasNote: true,
		},
		"a Job is created if asked": {facts: objectFacts{kind: jobKind}, options: Options{IncludeJobs: true}, want: Create},
	} {
		action, note := decide(c.facts, c.options)
		require.Equal(t, c.want, action, why)
		require.Equal(t, c.hasNote, note != "", why)
	}
}

func TestPrerequisites(t *testing.T) {
	type objects = []export.FolderObject
	namespace := objectOf("Namespace", "", "shop")
	definition := objectOf("CustomResourceDefinition.apiextensions.k8s.io", "", "widgets")
	widget := objectOf("Widget.example.com", "shop", "a")
	encrypted := objectOf("Secret", "shop", "a")
	encrypted.DecryptErr = errors.New("no key")
	inFolder := objects{namespace, objectOf("Namespace", "", "unused"), definition, widget}
	definedBy := map[manifest.Identity]schema.GroupKind{definition.Identity: widget.GroupKind}
	for why, c := range map[string]struct {
		selected objects
		want     []string
	}{
		"a custom resource needs both":          {objects{widget}, []string{"shop", "widgets"}},
		"what is selected is not added again":   {objects{namespace, definition, widget}, nil},
		"a namespace that the folder lacks":     {objects{objectOf("ConfigMap", "other", "a")}, []string{"other"}},
		"a cluster-scoped object needs nothing": {objects{objectOf("PersistentVolume", "", "a")}, nil},
		"a skipped Job needs nothing":           {objects{objectOf("Job.batch", "shop", "a")}, nil},
		"nor does a Secret without its key":     {objects{encrypted}, nil},
	} {
		var names []string
		for _, o := range prerequisites(inFolder, c.selected, definedBy, Options{}) {
			names = append(names, o.Name)
		}
		require.Equal(t, c.want, names, why)
	}
}

func TestStepsAreSortedByStageAndThenByKind(t *testing.T) {
	want := []string{
		"CustomResourceDefinition.apiextensions.k8s.io", "Namespace", "ServiceAccount", "PersistentVolume",
		"ClusterRoleBinding.rbac.authorization.k8s.io", "ConfigMap", "CronJob.batch", "Deployment.apps", "Widget.example.com",
		"ResourceQuota", "APIService.apiregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io",
	}
	var steps []Step
	for _, kind := range slices.Backward(want) {
		steps = append(steps, newStep(objectOf(kind, "", "a"), Create, ""))
	}
	slices.SortStableFunc(steps, compareSteps)
	var kinds []string
	for _, step := range steps {
		kinds = append(kinds, step.object.GroupKind.String())
	}
	require.Equal(t, want, kinds)
}

func TestWhichObjectsGetACaveat(t *testing.T) {
	for why, c := range map[string]struct {
		kind, fields           string
		writtenByTideway, want bool
	}{
		"a claim has no data":                {kind: "PersistentVolumeClaim", fields: "spec: {}", want: true},
		"nor have a StatefulSet's claims":    {kind: "StatefulSet.apps", fields: "spec: {volumeClaimTemplates: [{}]}", want: true},
		"a StatefulSet without claims":       {kind: "StatefulSet.apps", fields: "spec: {}"},
		"a user's variable is not filled in": {kind: "ConfigMap", fields: "data: {a: '${x}'}", want: true},
		"a mirrored variable is plain text":  {kind: "ConfigMap", fields: "data: {a: '${x}'}", writtenByTideway: true},
	} {
		require.Equal(t, c.want, caveat(schema.ParseGroupKind(c.kind), parse(t, c.fields), c.writtenByTideway) != "", why)
	}
}
