package restore

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

// Plan lists what a restore would do. After Apply, its steps say what was done instead.
type Plan struct {
	Source    string `json:"source"`
	Server    string `json:"server"`
	ClusterID string `json:"clusterID"`
	Applied   bool   `json:"applied"`
	// Verified is true once the cluster has been compared with the folder.
	Verified bool `json:"verified"`
	// Steps are sorted in the order in which they are applied. Neighbouring steps may be applied concurrently.
	Steps []Step `json:"steps"`
	// Volumes say what becomes of each disk that the folder knows of.
	Volumes []Volume `json:"volumes"`
	// StatusesLeftOut are the custom kinds whose objects come back without their status.
	StatusesLeftOut []string `json:"statusesLeftOut"`
	// Problems describe the files and documents of the folder that cannot be read, and so are not restored.
	Problems []string `json:"problems"`
	// Findings are the result of Verify.
	Findings []Finding `json:"findings"`

	options Options
	cluster *spoke.DirectClient
	// folder holds all the folder's objects, selected or not.
	folder objectSet
	// hasRecords is true if Tideway's documents in the folder have their recovery records.
	hasRecords bool
	// definitions maps the custom kinds that the folder defines to their CustomResourceDefinitions.
	definitions map[schema.GroupKind]export.FolderObject
	// webhookServers are the Services behind the folder's mutating and conversion webhooks.
	webhookServers []manifest.Identity
}

// NewPlan compares the selected objects of a folder with a cluster. It changes nothing.
func NewPlan(ctx context.Context, f export.ManifestFolder, cluster *spoke.DirectClient, options Options) (*Plan, error) {
	// A selection that matches nothing is usually a typo, unless what it names may be in a file that could not be read.
	if err := options.RequireMatches(f.String(), f.Selected(options.ObjectSelector)); err != nil && len(f.Problems) == 0 {
		return nil, err
	}
	p := &Plan{
		Source: f.String(), Server: cluster.Server, ClusterID: cluster.ID,
		Volumes: []Volume{}, StatusesLeftOut: []string{}, Problems: append([]string{}, f.Problems...), Findings: []Finding{},
		options: options, cluster: cluster, hasRecords: f.HasRecords, definitions: definitionsIn(f.Objects),
	}
	all, selected, err := p.prepare(f)
	if err != nil {
		return nil, err
	}
	live, err := export.ListCounterparts(ctx, cluster, slices.Concat(selected, prerequisites(all, selected)), options.Progress)
	if err != nil {
		return nil, err
	}
	p.folder = all
	p.addSteps(all, selected, live)
	p.planVolumes(all, live)
	p.planOrder()
	p.planOverrides(all)
	p.listStatusesLeftOut()
	return p, nil
}

// prepare returns all the objects of a folder, and the selected ones, as the cluster should have them.
func (p *Plan) prepare(f export.ManifestFolder) (all objectSet, selected []export.FolderObject, _ error) {
	if err := p.options.checkRenames(f.Objects); err != nil {
		return nil, nil, err
	}
	var mapped []mappedObject
	schemas := map[schema.GroupVersionKind]*manifest.Schema{}
	for _, original := range f.Objects {
		o := original
		if o.DecryptErr == nil {
			// Documents that an earlier release or a person has written may have what the mirror now leaves out.
			fields := o.Fields()
			manifest.DropServerFields(fields)
			manifest.DropRequests(fields)
			p.schemaOf(o, schemas).FillRequiredReplicas(fields)
			o = o.WithFields(fields)
		}
		o, err := p.options.rename(o)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot map %s: %w", phrase.Line(original.String()), err)
		}
		isSelected := p.options.Selects(original.Identity, original.Labels)
		if isSelected {
			selected = append(selected, o)
		}
		mapped = append(mapped, mappedObject{from: original, to: o, isSelected: isSelected})
	}
	return withoutDisplaced(mapped), selected, checkUnique(selected)
}

// schemaOf returns the schema that the folder has for an object's type, or nil. cache holds the results so far.
func (p *Plan) schemaOf(o export.FolderObject, cache map[schema.GroupVersionKind]*manifest.Schema) *manifest.Schema {
	definition, isDefined := p.definitions[o.GroupKind]
	if _, cached := cache[o.GroupVersionKind()]; isDefined && !cached {
		cache[o.GroupVersionKind()] = manifest.SchemaOf(definition.Fields(), o.Version)
	}
	return cache[o.GroupVersionKind()]
}

// addSteps adds a step for each selected object, and for each missing object that the written ones need.
func (p *Plan) addSteps(all objectSet, selected []export.FolderObject, live export.ListedObjects) {
	omissions := newOmissions(all, selected, live, p.options)
	var written []export.FolderObject
	stepOf := map[manifest.Identity]int{}
	for _, o := range selected {
		facts := p.observe(o, live)
		facts.omittedBecause = omissions.reason(o)
		action, note := decide(facts, p.options)
		step := newStep(o, action, note)
		step.resumes, step.wasPaused = facts.resumable(p.options), facts.paused
		step.untouched = facts.untouched && action == Update
		step.promised = step.promised && !facts.existenceUnknown
		stepOf[o.Identity] = len(p.Steps)
		p.Steps = append(p.Steps, step)
		if step.writes() {
			written = append(written, o)
		}
	}
	for _, o := range prerequisites(all, written) {
		// A prerequisite is created only if it is known to be missing. A user who may not list namespaces, for example,
		// has been given an existing namespace to work in.
		existing, known := live.Find(o.Identity)
		if existing != nil || !known || omissions.isLeftOutVolume(o) {
			continue
		}
		step := newStep(o, Create, "other objects need it")
		if i, isSelected := stepOf[o.Identity]; !isSelected {
			p.Steps = append(p.Steps, step)
		} else if p.Steps[i].Action == Skip {
			p.Steps[i] = step
		}
	}
}

// observe gathers what decide needs to know about a selected object.
func (p *Plan) observe(o export.FolderObject, live export.ListedObjects) objectFacts {
	existing, known := live.Find(o.Identity)
	facts := objectFacts{decryptErr: o.DecryptErr, exists: existing != nil, existenceUnknown: !known}
	if existing != nil {
		facts.beingDeleted = !existing.DeletionRequestedAt.IsZero()
		facts.unfinished = existing.RestoreUnfinished
		facts.untouched = isUntouched(o, existing)
		facts.paused = existing.PausedByRestore
		if o.DecryptErr == nil {
			_, facts.differs = o.AdaptToLive(existing, nil)
		}
		return facts
	}
	if _, isDefined := p.definitions[o.GroupKind]; !isDefined {
		_, facts.unservedErr = p.typeOf(o)
	}
	if o.DecryptErr == nil {
		facts.caveat = caveat(o, p.hasRecords)
	}
	return facts
}

// planOverrides sets the fields that each written object has in place of its document's, for a while or for good.
func (p *Plan) planOverrides(folder objectSet) {
	unsafeDeliverers := p.unsafeDeliverers(folder)
	podNamespaces := sets.New[string]()
	for _, s := range p.Steps {
		if s.writes() && s.object.GroupKind == podKind {
			podNamespaces.Insert(s.Namespace)
		}
	}
	mayHoldAdmitted := p.mayHoldAdmitted()
	for i := range p.Steps {
		s := &p.Steps[i]
		if s.Action != Create && !s.resumes && !s.wasPaused && !s.untouched {
			continue
		}
		fields := s.object.Fields()
		switch pause := pauseOfStep(s, unsafeDeliverers); {
		case s.object.GroupKind == applicationSetKind && unsafeDeliverers.has(s.object.Identity) && !p.options.TakeOver:
			s.Action, s.Note = Skip, "one of its Applications may apply what controls an outside resource: --take-over restores it"
		case len(pause) > 0 && p.options.TakeOver:
			// Even then, a controller must not act before the object's owners and children are in place.
			s.held = pause
		case len(pause) > 0:
			s.paused = pause
			s.addNote("it is paused, since it controls an outside resource: --take-over lets it act")
		case s.object.GroupKind == mutatingWebhookKind && s.resumes:
			s.held = everyWebhookHold(fields)
		case s.object.GroupKind == mutatingWebhookKind:
			s.held = holdWebhooks(fields, podNamespaces.Len() > 0, mayHoldAdmitted)
			if mayHoldAdmitted && len(s.held) > 0 {
				s.addNote("it does not see the restored objects, since their documents may hold what it has added")
			}
		case isApproval(s.object.GroupKind):
			s.held = holdApproval()
		case s.object.GroupKind == quotaKind:
			s.held = holdQuota(fields)
		case s.object.GroupKind == namespaceKind && (podNamespaces.Has(s.Name) || s.resumes):
			s.held = holdPodSecurity(fields)
		case s.object.GroupKind == export.CRDKind && s.resumes:
			// An interrupted run may have left the definition without its valueRules.
			s.held = overrides{versionsPointer: manifest.LookUp(fields, versionsPointer)}
		case s.object.GroupKind == kustomizationKind:
			// Flux would replace the inventory before the restore has written it.
			s.held = overrides{"/spec/suspend": true}
		}
	}
}

// mayHoldAdmitted reports whether a document to be written may have a spec to which a webhook has added on the old cluster.
// The releases that wrote no recovery records kept such additions.
func (p *Plan) mayHoldAdmitted() bool {
	return !p.hasRecords && slices.ContainsFunc(p.Steps, func(s Step) bool {
		return s.writes() && s.object.WrittenByTideway && len(manifest.Get[manifest.Fields](s.object.Fields(), "spec")) > 0
	})
}

// listStatusesLeftOut fills in StatusesLeftOut. The controllers of the built-in kinds work out every status again.
func (p *Plan) listStatusesLeftOut() {
	kinds := sets.New[schema.GroupKind]()
	for _, s := range p.Steps {
		if s.Action == Create && s.object.Record.Status == nil && !order.IsBuiltIn(s.object.GroupKind) {
			kinds.Insert(s.object.GroupKind)
		}
	}
	for kind := range kinds {
		if definition, isDefined := p.definitions[kind]; !isDefined || definesStatus(definition.Fields()) {
			p.StatusesLeftOut = append(p.StatusesLeftOut, phrase.Line(kind.String()))
		}
	}
	slices.Sort(p.StatusesLeftOut)
}

// definesStatus reports whether a CustomResourceDefinition lets any version of its objects have a status.
func definesStatus(definition manifest.Fields) bool {
	return slices.ContainsFunc(manifest.MapsAt(definition, "spec", "versions"), func(version manifest.Fields) bool {
		root := manifest.Get[manifest.Fields](version, "schema", "openAPIV3Schema")
		return root["x-kubernetes-preserve-unknown-fields"] == true || manifest.Get[manifest.Value](root, "properties", "status") != nil
	})
}

// typeOf returns the cluster's type for an object. It fails if the cluster does not serve the object's kind in the object's version.
func (p *Plan) typeOf(o export.FolderObject) (spoke.Type, error) {
	t, found := p.cluster.Catalog().Find(o.GroupVersionKind())
	if !found && slices.Contains(p.cluster.Catalog().FailedGroups, o.Group) {
		return t, fmt.Errorf("the cluster's API group %s does not answer: check its APIService, and restore again", phrase.Line(o.Group))
	}
	if !found {
		return t, fmt.Errorf("the cluster has no kind %s: install what defines it, and restore again", phrase.Line(o.GroupKind.String()))
	}
	if t.Version != o.Version {
		return t, fmt.Errorf("the cluster serves %s as %s, and not as %s: convert the document", t.Kind, t.Version, phrase.Line(o.Version))
	}
	return t, nil
}

// get returns an object as the server has it, in any version. It returns nil if the object or its kind does not exist.
func (p *Plan) get(ctx context.Context, id manifest.Identity) (manifest.Fields, error) {
	t, isServed := p.cluster.Catalog().Find(id.WithVersion(""))
	if !isServed {
		return nil, nil
	}
	if !t.Namespaced {
		id.Namespace = ""
	}
	return p.cluster.Get(ctx, t, id.Namespace, id.Name)
}

// Count returns the number of steps that have any of the given actions.
func (p *Plan) Count(actions ...StepAction) (n int) {
	for _, step := range p.Steps {
		if slices.Contains(actions, step.Action) {
			n++
		}
	}
	return n
}
