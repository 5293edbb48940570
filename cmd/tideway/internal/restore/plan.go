// Package restore applies the objects in a folder to a cluster, for tideway restore.
//
// A restore deletes nothing, and changes no existing object unless Options.UpdateExisting is set. The failure of one object
// stops no other object, and running the restore again does what is left.
package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

// StepAction is what a restore does with an object.
type StepAction string

// The actions.
const (
	Create StepAction = "Create"
	Update StepAction = "Update"
	// Unchanged is for an object that exists and matches the folder.
	Unchanged StepAction = "Unchanged"
	// Keep is for an object that exists and is left alone, although it differs from the folder or could not be compared.
	Keep StepAction = "Keep"
	// Skip is for a Job or a Pod, which would run again if it were restored.
	Skip StepAction = "Skip"
	Fail StepAction = "Fail"
)

// Step is what a Plan does with one object.
type Step struct {
	diff.ObjectRef
	Action StepAction `json:"action"`
	// Note tells the user something about the object. For Fail, it is the cause.
	Note string `json:"note,omitempty"`

	object export.FolderObject
	stage  order.KindStage
}

// Options say what is restored.
type Options struct {
	export.ObjectSelector
	// UpdateExisting changes the objects that exist and differ from the folder.
	UpdateExisting bool
	// IncludeJobs also restores Jobs and Pods, which makes them run again.
	IncludeJobs bool
	Progress    export.ProgressFunc
}

// skips reports whether the objects of a kind are left out because they would run again.
func (o Options) skips(kind schema.GroupKind) bool {
	runsOnce := kind == schema.GroupKind{Group: "batch", Kind: "Job"} || kind == schema.GroupKind{Kind: "Pod"}
	return runsOnce && !o.IncludeJobs
}

// Plan lists what a restore would do. After Apply, its steps say what was done instead.
type Plan struct {
	Source    string `json:"source"`
	Server    string `json:"server"`
	ClusterID string `json:"clusterID"`
	Applied   bool   `json:"applied"`
	// Steps are sorted by the stage in which they are applied. The steps of one stage are applied concurrently.
	Steps []Step `json:"steps"`
	// Problems describe the files and documents of the folder that cannot be read, and so are not restored.
	Problems []string `json:"problems"`

	options Options
	cluster *spoke.DirectClient
}

// NewPlan compares the selected objects of a folder with a cluster. It changes nothing.
func NewPlan(ctx context.Context, f export.ManifestFolder, cluster *spoke.DirectClient, options Options) (*Plan, error) {
	selected := f.Selected(options.ObjectSelector)
	// A selection that matches nothing is usually a typo, unless what it names may be in a file that could not be read.
	if err := options.RequireMatches(f.String(), selected); err != nil && len(f.Problems) == 0 {
		return nil, err
	}
	definedBy := definedKinds(f.Objects)
	needed := prerequisites(f.Objects, selected, definedBy, options)
	all := slices.Concat(selected, needed)
	live, err := export.ListCounterparts(ctx, cluster, all, options.Progress)
	if err != nil {
		return nil, err
	}
	restoredKinds := sets.New[schema.GroupKind]()
	for _, o := range all {
		if kind, isDefinition := definedBy[o.Identity]; isDefinition {
			restoredKinds.Insert(kind)
		}
	}

	p := &Plan{
		Source:    f.String(),
		Server:    cluster.Server,
		ClusterID: cluster.ID,
		Problems:  append([]string{}, f.Problems...),
		options:   options,
		cluster:   cluster,
	}
	for _, o := range needed {
		// A prerequisite is created only if it is known to be missing. A user who may not list namespaces, for example,
		// has been given an existing namespace to work in.
		if existing, known := live.Find(o.Identity); existing == nil && known {
			p.Steps = append(p.Steps, newStep(o, Create, "other objects need it"))
		}
	}
	for _, o := range selected {
		action, note := decide(p.observe(o, live, restoredKinds), options)
		p.Steps = append(p.Steps, newStep(o, action, note))
	}
	slices.SortStableFunc(p.Steps, compareSteps)
	return p, nil
}

func newStep(o export.FolderObject, action StepAction, note string) Step {
	return Step{ObjectRef: diff.RefOf(o.Identity), Action: action, Note: note, object: o, stage: order.StageOf(o.GroupKind)}
}

// compareSteps orders steps by stage. The steps of one stage run concurrently, so the rest of the order is for the reader.
func compareSteps(a, b Step) int {
	return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.Kind, b.Kind), a.Identity().Compare(b.Identity()))
}

// definedKinds returns, for each CustomResourceDefinition among the objects, the kind that it defines.
func definedKinds(objects []export.FolderObject) map[manifest.Identity]schema.GroupKind {
	kinds := map[manifest.Identity]schema.GroupKind{}
	for _, o := range objects {
		if o.GroupKind == export.CRDKind {
			kinds[o.Identity], _ = o.DefinedKind()
		}
	}
	return kinds
}

// prerequisites returns the Namespaces and CustomResourceDefinitions that the selected objects need and that are not selected
// themselves. They are taken from the folder. For a Namespace that the folder lacks, a plain one is made up.
func prerequisites(inFolder, selected []export.FolderObject, definedBy map[manifest.Identity]schema.GroupKind, options Options) []export.FolderObject {
	isSelected := sets.New[manifest.Identity]()
	usedKinds := sets.New[schema.GroupKind]()
	usedNamespaces := sets.New[string]()
	for _, o := range selected {
		isSelected.Insert(o.Identity)
		// An object that is not going to be created needs nothing.
		if options.skips(o.GroupKind) || o.DecryptErr != nil {
			continue
		}
		usedKinds.Insert(o.GroupKind)
		if o.Namespace != "" {
			usedNamespaces.Insert(o.Namespace)
		}
	}

	var needed []export.FolderObject
	namespacesInFolder := sets.New[string]()
	for _, o := range inFolder {
		isUsed := false
		if o.GroupKind == spoke.NamespaceType.GroupKind() {
			namespacesInFolder.Insert(o.Name)
			isUsed = usedNamespaces.Has(o.Name)
		} else if kind, isDefinition := definedBy[o.Identity]; isDefinition {
			isUsed = usedKinds.Has(kind)
		}
		if isUsed && !isSelected.Has(o.Identity) {
			needed = append(needed, o)
		}
	}
	for _, name := range sets.List(usedNamespaces.Difference(namespacesInFolder)) {
		needed = append(needed, export.NewNamespace(name))
	}
	return needed
}

// observe gathers what decide needs to know about a selected object. restoredKinds are the kinds whose definitions are restored too.
func (p *Plan) observe(o export.FolderObject, live export.ListedObjects, restoredKinds sets.Set[schema.GroupKind]) objectFacts {
	existing, known := live.Find(o.Identity)
	facts := objectFacts{kind: o.GroupKind, decryptErr: o.DecryptErr, exists: existing != nil, existenceUnknown: !known}
	if existing != nil {
		facts.beingDeleted = !existing.DeletionRequestedAt.IsZero()
		if o.DecryptErr == nil {
			_, facts.differs = o.AdaptToLive(existing, nil)
		}
		return facts
	}
	if !restoredKinds.Has(o.GroupKind) {
		_, facts.unservedErr = p.typeOf(o)
	}
	if o.DecryptErr == nil {
		facts.caveat = caveat(o.GroupKind, o.Fields(), o.WrittenByTideway)
	}
	return facts
}

// typeOf returns the cluster's type for an object. It fails if the cluster does not serve the object's kind in the object's version.
func (p *Plan) typeOf(o export.FolderObject) (spoke.Type, error) {
	t, found := p.cluster.Catalog().Find(o.GroupVersionKind())
	if !found {
		return t, fmt.Errorf("the cluster has no kind %s: install what defines it, and restore again", phrase.Line(o.GroupKind.String()))
	}
	if t.Version != o.Version {
		return t, fmt.Errorf("the cluster serves %s as %s, and not as %s: convert the document", t.Kind, t.Version, phrase.Line(o.Version))
	}
	return t, nil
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
