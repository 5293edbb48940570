package restore

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke/manifest"
)

// folderOf returns the objects in a folder with one document for each text. A text that ends in a record is Tideway's own.
func folderOf(t *testing.T, texts ...string) objectSet {
	t.Helper()
	dir := t.TempDir()
	for i, text := range texts {
		if document, record, isMirrored := strings.Cut(text, " # "); isMirrored {
			text = manifest.Mark + document + "\n" + manifest.RecordLine(record)
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)+".yaml"), []byte(text), 0o600))
	}
	f, err := export.FolderLoader{Progress: func(string, int, int) {}}.Load(dir, "")
	require.NoError(t, err)
	require.Empty(t, f.Problems)
	objects := objectSet{}
	for _, o := range f.Objects {
		objects[o.Identity] = o
	}
	return objects
}

// document returns the text of an object. kind is "Kind.group", name is "namespace/name" or "name", and rest are more fields.
func document(kind, name, rest string) string {
	id := identity(kind, name)
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q, namespace: %q}, %s}", path.Join(id.Group, "v1"), id.Kind, id.Name, id.Namespace, rest)
}

func identity(kind, name string) manifest.Identity {
	namespace, name := path.Split(name)
	return manifest.Identity{GroupKind: schema.ParseGroupKind(kind), Namespace: strings.TrimSuffix(namespace, "/"), Name: name}
}

// planOf returns a plan that creates a folder's objects on an empty cluster that serves every kind.
func planOf(folder objectSet, options Options) *Plan {
	p := &Plan{options: options, hasRecords: true, folder: folder}
	omitted := newOmissions(folder, slices.Collect(maps.Values(folder)), export.ListedObjects{}, options)
	for _, o := range folder {
		action, note := decide(objectFacts{omittedBecause: omitted.reason(o)}, options)
		p.Steps = append(p.Steps, newStep(o, action, note))
	}
	p.planVolumes(folder, export.ListedObjects{})
	p.planOrder()
	p.planOverrides(folder)
	return p
}

func (p *Plan) step(kind, name string) Step {
	return p.Steps[slices.IndexFunc(p.Steps, func(s Step) bool { return s.Identity() == identity(kind, name) })]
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
		"so is one that nobody has touched":       {facts: objectFacts{exists: true, differs: true, untouched: true}, want: Update, hasNote: true},
		"an object that is being deleted fails":   {facts: objectFacts{exists: true, beingDeleted: true}, want: Fail, hasNote: true},
		"an encrypted Secret cannot be created":   {facts: objectFacts{decryptErr: failure}, want: Fail, hasNote: true},
		"an encrypted Secret that exists is kept": {facts: objectFacts{decryptErr: failure, exists: true}, want: Keep, hasNote: true},
		"an encrypted Secret cannot be updated": {
			facts: objectFacts{decryptErr: failure, exists: true}, options: update, want: Fail, hasNote: true,
		},
		"an omitted object is not created": {facts: objectFacts{omittedBecause: "a"}, want: Skip, hasNote: true},
		"nor is it updated": {
			facts: objectFacts{omittedBecause: "a", exists: true, differs: true}, options: update, want: Skip, hasNote: true,
		},
		"an unfinished object is finished": {facts: objectFacts{exists: true, unfinished: true}, want: Update, hasNote: true},
		"a paused object stays paused":     {facts: objectFacts{exists: true, paused: true}, options: update, want: Unchanged},
		"a paused object is taken over":    {facts: objectFacts{exists: true, paused: true}, options: Options{TakeOver: true}, want: Update, hasNote: true},
	} {
		action, note := decide(c.facts, c.options)
		require.Equal(t, c.want, action, why)
		require.Equal(t, c.hasNote, note != "", why)
	}
}

func TestPrerequisites(t *testing.T) {
	folder := folderOf(t,
		document("Namespace", "shop", ""), document("Namespace", "unused", ""), document("PersistentVolume", "disk", ""),
		document("CustomResourceDefinition.apiextensions.k8s.io", "widgets", "spec: {group: a.io, names: {kind: Widget}}"),
		document("Widget.a.io", "shop/a", ""), document("ConfigMap", "other/a", ""),
		document("PersistentVolumeClaim", "shop/a", "")+` # {"claim":{"volume":"disk"}}`)
	widget := identity("Widget.a.io", "shop/a")
	for why, c := range map[string]struct {
		selected []manifest.Identity
		want     []string
	}{
		"a custom resource needs both":          {[]manifest.Identity{widget}, []string{"shop", "widgets"}},
		"what is selected is not added again":   {[]manifest.Identity{widget, identity("Namespace", "shop")}, []string{"widgets"}},
		"a namespace that the folder lacks":     {[]manifest.Identity{identity("ConfigMap", "other/a")}, []string{"other"}},
		"a cluster-scoped object needs nothing": {[]manifest.Identity{volumeID("disk")}, nil},
		"a claim needs its volume":              {[]manifest.Identity{identity("PersistentVolumeClaim", "shop/a")}, []string{"shop", "disk"}},
	} {
		var selected []export.FolderObject
		for _, id := range c.selected {
			selected = append(selected, folder[id])
		}
		var names []string
		for _, o := range prerequisites(folder, selected) {
			names = append(names, o.Name)
		}
		require.ElementsMatch(t, c.want, names, why)
	}
}

func TestTheOrder(t *testing.T) {
	want := []string{
		document("CustomResourceDefinition.apiextensions.k8s.io", "a", ""),
		document("Namespace", "shop", ""),
		document("PersistentVolume", "a", ""),
		document("Service", "shop/chosen-port", "spec: {ports: [{nodePort: 30001}]}"),
		document("Service", "mesh/injector", "spec: {selector: {a: b}}"),
		document("Deployment.apps", "mesh/injector", ""),
		document("MutatingWebhookConfiguration.admissionregistration.k8s.io", "a", "webhooks: [{clientConfig: {service: {namespace: mesh, name: injector}}}]"),
		document("ServiceAccount", "shop/a", ""),
		document("ConfigMap", "shop/a", ""),
		document("RolloutApproval.tideway.dev", "b", "spec: {action: Retry}"),
		document("Service", "shop/assigned-port", ""),
		document("Pod", "shop/a", ""),
		document("LimitRange", "shop/a", ""),
		document("ResourceQuota", "shop/a", ""),
		document("RolloutApproval.tideway.dev", "a", "spec: {action: Reject}"),
		document("Widget.a.io", "shop/with-id", "") + ` # {"status":{"id":"a"}}`,
		document("Deployment.apps", "shop/a", ""),
		document("Widget.a.io", "shop/a", ""),
		document(kustomizationKind.String(), "shop/a", ""),
		document("APIService.apiregistration.k8s.io", "a", ""),
		document("ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", "a", ""),
	}
	for i, step := range planOf(folderOf(t, want...), Options{}).Steps {
		id, _ := manifest.IdentityOf(parse(t, want[i]))
		require.Equal(t, id, step.Identity())
	}
}

func TestAWorkloadBesideAnInjectorWaitsForIt(t *testing.T) {
	deployment := func(name string) string {
		return document("Deployment.apps", "shop/"+name, "spec: {template: {metadata: {labels: {app: "+name+"}}}}")
	}
	plan := planOf(folderOf(t,
		document("Service", "shop/injector", "spec: {selector: {app: injector}}"),
		document(mutatingWebhookKind.String(), "a", `webhooks: [{clientConfig: {service: {namespace: shop, name: injector}},
			rules: [{apiGroups: [""], resources: [pods]}], objectSelector: {matchExpressions: [{key: app, operator: In, values: [injector, meshed]}]}}]`),
		deployment("injector"), deployment("helper"), deployment("meshed"), deployment("changed")+` # {"admitted":["/spec/paused"]}`,
	), Options{})
	for name, want := range map[string]phase{"injector": serversPhase, "helper": serversPhase, "meshed": mainPhase, "changed": mainPhase} {
		require.Equal(t, want, plan.step("Deployment.apps", "shop/"+name).position.phase, name)
	}
}

func TestWhichObjectsAreLeftOut(t *testing.T) {
	const helmRecord = "{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.a.v2, namespace: shop, labels: {owner: helm, name: a, status: %s}}}"
	leaving := []string{document("Namespace", "old", "") + ` # {"deleting":true}`, document("Widget.a.io", "shop/old", "") + ` # {"deleting":true}`}
	for why, c := range map[string]struct {
		text    string
		options Options
		want    StepAction
	}{
		"a Job":                          {text: document("Job.batch", "shop/a", ""), want: Skip},
		"a Job, if asked for":            {document("Job.batch", "shop/a", ""), Options{IncludeJobs: true}, Create},
		"a Workflow":                     {text: document("Workflow.argoproj.io", "shop/a", ""), want: Skip},
		"the content of a snapshot":      {text: document("VolumeSnapshotContent.snapshot.storage.k8s.io", "a", ""), want: Skip},
		"an object being deleted":        {text: document("ConfigMap", "shop/a", "") + ` # {"deleting":true}`, want: Skip},
		"the same, if asked for":         {document("ConfigMap", "shop/a", "") + ` # {"deleting":true}`, Options{IncludeDeleting: true}, Create},
		"one in a terminating namespace": {text: document("ConfigMap", "old/a", ""), want: Skip},
		"one whose owner is leaving": {
			text: document("Secret", "shop/a", "") + ` # {"owners":[{"apiVersion":"a.io/v1","kind":"Widget","name":"old"}]}`, want: Skip,
		},
		"a finished Helm revision":    {text: fmt.Sprintf(helmRecord, "deployed"), want: Create},
		"an unfinished Helm revision": {text: fmt.Sprintf(helmRecord, "pending-upgrade"), want: Skip},
		"what cannot be paused":       {text: document("SQLInstance.sql.cnrm.cloud.google.com", "shop/a", ""), want: Skip},
		"the same, with --take-over":  {document("SQLInstance.sql.cnrm.cloud.google.com", "shop/a", ""), Options{TakeOver: true}, Create},
	} {
		id, _ := manifest.IdentityOf(parse(t, c.text))
		step := planOf(folderOf(t, append(leaving[:2:2], c.text)...), c.options).step(id.GroupKind.String(), path.Join(id.Namespace, id.Name))
		require.Equal(t, c.want, step.Action, why)
	}
}

func TestWhatIsLeftToFluxAndArgoCD(t *testing.T) {
	byFlux := func(name string) string {
		return fmt.Sprintf(` # {"labels":{%q:%q,%q:"flux"}}`, manifest.FluxNameLabel, name, manifest.FluxNamespaceLabel)
	}
	byArgo := func(name string) string {
		return fmt.Sprintf(` # {"annotations":{%q:"%s:a:b"}}`, manifest.ArgoTrackingAnnotation, name)
	}
	kustomization, application := kustomizationKind.String(), applicationKind.String()
	skipped := []string{
		document(kustomization, "flux/apps", "spec: {}") + byFlux("root"),
		document("ConfigMap", "shop/by-flux", "") + byFlux("apps"),
		document("ConfigMap", "shop/by-argo", "") + byArgo("automated"),
	}
	created := []string{
		document(kustomization, "flux/root", "spec: {}") + byFlux("root"),
		document("GitRepository.source.toolkit.fluxcd.io", "flux/root", "spec: {secretRef: {name: git}}") + byFlux("root"),
		document(kustomization, "flux/suspended", "spec: {suspend: true}"),
		document(application, "argocd/automated", "spec: {syncPolicy: {automated: {}}}"),
		document(application, "argocd/manual", "spec: {}"),
		document("ConfigMap", "shop/by-hand", ""),
		document("Secret", "shop/password", "") + strings.Replace(byFlux("apps"), "{", `{"generated":true,`, 1),
		document("Secret", "flux/git", "") + byFlux("root"),
		document("ConfigMap", "shop/suspended", "") + byFlux("suspended"),
		document("ConfigMap", "shop/orphan", "") + byFlux("gone"),
		document("ConfigMap", "shop/manual", "") + byArgo("manual"),
		document("PersistentVolumeClaim", "shop/data", "") + byFlux("apps"),
	}
	wantSkipped := folderOf(t, skipped...)
	for _, step := range planOf(folderOf(t, slices.Concat(skipped, created)...), Options{SkipDelivered: true}).Steps {
		_, want := wantSkipped[step.Identity()]
		require.Equal(t, want, step.Action == Skip, step.ObjectRef)
	}
}

func TestWhatControlsAnOutsideResourceIsPaused(t *testing.T) {
	folder := folderOf(t,
		document("Instance.rds.a.io", "db", "spec: {forProvider: {}}"), document("Cluster.cluster.x-k8s.io", "shop/a", "spec: {}"),
		document("Widget.a.io", "shop/a", "spec: {}"),
		document(applicationKind.String(), "argocd/remote", "spec: {destination: {name: west}}"),
		document(applicationKind.String(), "argocd/local", "spec: {destination: {name: in-cluster}}"))
	rehearsal, takeOver := planOf(folder, Options{}), planOf(folder, Options{TakeOver: true})
	for id, want := range map[[2]string]overrides{
		{"Instance.rds.a.io", "db"}:                 {"/metadata/annotations/crossplane.io~1paused": "true"},
		{"Cluster.cluster.x-k8s.io", "shop/a"}:      {"/metadata/annotations/cluster.x-k8s.io~1paused": "true", "/spec/paused": true},
		{applicationKind.String(), "argocd/remote"}: {"/metadata/annotations/argocd.argoproj.io~1skip-reconcile": "true"},
		{applicationKind.String(), "argocd/local"}:  nil,
		{"Widget.a.io", "shop/a"}:                   nil,
	} {
		require.Equal(t, want, rehearsal.step(id[0], id[1]).paused)
		require.Empty(t, takeOver.step(id[0], id[1]).paused)
		require.Equal(t, want, takeOver.step(id[0], id[1]).held, "the pause lasts until the object is finished")
	}
}

func TestFluxDoesNotBringBackWhatARehearsalLeavesOut(t *testing.T) {
	folder := folderOf(t, document(kustomizationKind.String(), "flux/cloud", "spec: {}"), document("SQLInstance.sql.cnrm.cloud.google.com", "shop/a", "")+
		fmt.Sprintf(` # {"labels":{%q:"cloud",%q:"flux"}}`, manifest.FluxNameLabel, manifest.FluxNamespaceLabel))
	require.Equal(t, overrides{"/spec/suspend": true}, planOf(folder, Options{}).step(kustomizationKind.String(), "flux/cloud").paused)
	require.Empty(t, planOf(folder, Options{TakeOver: true}).step(kustomizationKind.String(), "flux/cloud").paused)
}

func TestNoChainOfDeliverersEndsAPause(t *testing.T) {
	kustomization, set := kustomizationKind.String(), applicationSetKind.String()
	byFlux := func(name string) string {
		return fmt.Sprintf(` # {"labels":{%q:%q,%q:"flux"}}`, manifest.FluxNameLabel, name, manifest.FluxNamespaceLabel)
	}
	unpausable := document("SQLInstance.sql.cnrm.cloud.google.com", "shop/a", "")
	byArgo := fmt.Sprintf(` # {"annotations":{%q:"cloud:a:b"}}`, manifest.ArgoTrackingAnnotation)
	for why, c := range map[string]struct {
		texts []string
		want  bool
	}{
		"the root applies a paused object": {[]string{document("Cluster.cluster.x-k8s.io", "shop/a", "spec: {}") + byFlux("root")}, false},
		"the root would unpause an object": {[]string{document("Cluster.cluster.x-k8s.io", "shop/a", "spec: {paused: false}") + byFlux("root")}, true},
		"the root applies a suspended child": {
			[]string{document(kustomization, "flux/child", "spec: {}") + byFlux("root"), unpausable + byFlux("child")}, false,
		},
		"the root would resume that child": {
			[]string{document(kustomization, "flux/child", "spec: {suspend: false}") + byFlux("root"), unpausable + byFlux("child")}, true,
		},
		"the root would create a child that is left out": {
			[]string{document(kustomization, "flux/child", "spec: {}") + strings.Replace(byFlux("root"), "{", `{"deleting":true,`, 1), unpausable + byFlux("child")}, true,
		},
		"the root would create the set of a generated Application": {[]string{document(set, "argocd/a", "") + byFlux("root"), unpausable + byArgo}, true},
		"the Application is not generated": {
			[]string{document(set, "argocd/a", "") + byFlux("root"), document(applicationKind.String(), "argocd/cloud", ""), unpausable + byArgo}, false,
		},
	} {
		plan := planOf(folderOf(t, append(c.texts, document(kustomization, "flux/root", "spec: {}"))...), Options{})
		require.Equal(t, c.want, len(plan.step(kustomization, "flux/root").paused) > 0, why)
	}
	generated := folderOf(t, document(set, "argocd/a", ""), unpausable+byArgo)
	require.Equal(t, Skip, planOf(generated, Options{}).step(set, "argocd/a").Action)
	require.Equal(t, Create, planOf(generated, Options{TakeOver: true}).step(set, "argocd/a").Action)
}

func TestAnUntouchedNamespaceEnforcesItsPodSecurityLevelLast(t *testing.T) {
	folder := folderOf(t, "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: restricted}}}",
		document("Pod", "default/debug", ""))
	plan := &Plan{Steps: []Step{
		{Action: Update, untouched: true, object: folder[identity("Namespace", "default")]}, {Action: Create, object: folder[identity("Pod", "default/debug")]},
	}}
	for i := range plan.Steps {
		plan.Steps[i].ObjectRef = diff.RefOf(plan.Steps[i].object.Identity)
	}
	plan.planOverrides(folder)
	require.Equal(t, overrides{"/metadata/labels/pod-security.kubernetes.io~1enforce": nil}, plan.Steps[0].held)
}

func TestHoldWebhooks(t *testing.T) {
	configuration := parse(t, "webhooks: [{rules: [{apiGroups: [''], resources: [pods]}]}, {rules: [{apiGroups: ['*'], resources: ['*']}]}]")
	require.Equal(t, overrides{"/webhooks/1/failurePolicy": "Ignore"}, holdWebhooks(configuration, false, false))
	require.Len(t, holdWebhooks(configuration, true, false), 2, "a dead webhook must not block the restore's own Pods")
	require.Equal(t, overrides{"/webhooks/1/rules": manifest.List{parse(t, "{apiGroups: [''], resources: [pods]}")}},
		holdWebhooks(configuration, false, true))
}

func TestWhichObjectsGetACaveat(t *testing.T) {
	for why, c := range map[string]struct {
		text             string
		hasRecords, want bool
	}{
		"a StatefulSet whose claims are not recorded": {text: document("StatefulSet.apps", "shop/a", "spec: {volumeClaimTemplates: [{}]}"), want: true},
		"a StatefulSet whose claims are":              {text: document("StatefulSet.apps", "shop/a", "spec: {volumeClaimTemplates: [{}]}"), hasRecords: true},
		"a user's variable is not filled in":          {text: document("ConfigMap", "shop/a", "data: {a: '${x}'}"), want: true},
		"a mirrored variable is plain text":           {text: document("ConfigMap", "shop/a", "data: {a: '${x}'}") + " # {}"},
	} {
		for _, o := range folderOf(t, c.text) {
			require.Equal(t, c.want, caveat(o, c.hasRecords) != "", why)
		}
	}
}

func TestAKustomizationThatHidesARecordGetsACaveat(t *testing.T) {
	dir := t.TempDir()
	marker := folder.Marker{MarkerOwner: folder.MarkerOwner{Target: "team/east"}, HasRecords: true}.Edit(".")
	mirrored := func(name string) string {
		return manifest.Mark + document("ConfigMap", "shop/"+name, "") + "\n" + manifest.RecordLine(`{"generated":true}`)
	}
	for name, text := range map[string]string{
		marker.Path: string(marker.Content), "kustomization.yaml": "resources: [a.yaml]", "a.yaml": mirrored("a"),
		"b.yaml": mirrored("b"), "c.yaml": strings.ReplaceAll(mirrored("c"), "\n", "\r"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	f, err := export.FolderLoader{Progress: func(string, int, int) {}}.Load(dir, "")
	require.NoError(t, err)
	require.Len(t, f.Objects, 3)
	for _, o := range f.Objects {
		isRendered := o.Name == "a"
		require.Equal(t, isRendered, caveat(o, true) != "", o.Name)
		require.Equal(t, !isRendered, o.Record.Generated, o.Name)
	}
}

func TestWhichDifferencesMayLoseAPassword(t *testing.T) {
	for why, c := range map[string]struct {
		text, lost string
		want       bool
	}{
		"a Secret's value":    {document("Secret", "shop/a", ""), "/data/password", true},
		"a Secret's label":    {document("Secret", "shop/a", ""), "/metadata/labels", false},
		"a ConfigMap's value": {document("ConfigMap", "shop/a", ""), "/data/password", false},
		"a certificate":       {document("Secret", "shop/a", "type: kubernetes.io/tls"), "/data/tls.key", false},
		"a record of Helm's":  {"{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.a.v1, labels: {owner: helm, name: a}}}", "/data/release", false},
	} {
		for _, o := range folderOf(t, c.text) {
			require.Equal(t, c.want, mayLosePassword(o, []string{c.lost}), why)
		}
	}
}

func TestLostFields(t *testing.T) {
	want := parse(t, "{a: 1, b: {c: 1, d: 1}, containers: [{name: web, image: a}, {name: gone}]}")
	got := parse(t, "{a: 1, b: {c: 2, e: 1}, containers: [{name: proxy, image: x}, {name: web, image: a}]}")
	require.Equal(t, []string{"/b/c", "/b/d", "/containers/1"}, lostFields("", "", want, got))
}
