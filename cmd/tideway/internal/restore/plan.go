// Package restore applies a folder to a cluster.
//
// It deletes nothing, and changes no object that exists unless it is told to. One object's failure stops no other,
// and running it again does what is left.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Action is what a restore does with an object.
type Action string

// The actions.
const (
	Create Action = "Create"
	Update Action = "Update"
	// Unchanged exists as the folder has it, and Keep in some other way.
	Unchanged Action = "Unchanged"
	Keep      Action = "Keep"
	Skip      Action = "Skip"
	Fail      Action = "Fail"
)

// Step is one object of a Plan.
type Step struct {
	diff.Ref
	Action Action `json:"action"`
	// Note is what a person should know of it, and for Fail the cause.
	Note string `json:"note,omitempty"`

	object export.Object
	stage  stage
}

// Options say what is restored.
type Options struct {
	export.Selection
	UpdateExisting, IncludeJobs bool
	Progress                    export.Progress
}

// Plan is a restore. Once it has been applied, its steps say what was done.
type Plan struct {
	Source    string `json:"source"`
	Server    string `json:"server"`
	ClusterID string `json:"clusterID"`
	Applied   bool   `json:"applied"`
	// Steps are in the order in which they are taken.
	Steps []Step `json:"steps"`
	// Problems are what cannot be read in the folder, and so is not restored.
	Problems []string `json:"problems"`

	options Options
	cluster *spoke.Visit
}

const keptNote = "it exists and differs: --existing=update changes it"

var (
	errBeingDeleted = errors.New("it is being deleted: restore again once it is gone")

	namespaceKind = spoke.NamespaceType.GroupKind()
	runsOnce      = sets.New(schema.GroupKind{Group: "batch", Kind: "Job"}, schema.GroupKind{Kind: "Pod"})
)

// NewPlan compares a folder with a cluster, and changes nothing.
func NewPlan(ctx context.Context, f export.Folder, cluster *spoke.Visit, options Options) (*Plan, error) {
	p := &Plan{Source: f.String(), Server: cluster.Server, ClusterID: cluster.ID, Problems: append([]string{}, f.Problems...), options: options, cluster: cluster}
	selected := f.Selected(options.Selection)
	if err := options.Check(f.String(), selected); err != nil && len(f.Problems) == 0 {
		return nil, err
	}
	needed := p.prerequisites(f, selected)
	live, err := export.ReadLike(ctx, cluster, slices.Concat(selected, needed), options.Progress)
	if err != nil {
		return nil, err
	}
	for _, o := range needed {
		// Whoever may not list namespaces has been given theirs.
		if object, known := live.Find(o.Identity); object == nil && known {
			p.Steps = append(p.Steps, Step{Ref: diff.RefOf(o.Identity), Action: Create, Note: "other objects need it", object: o, stage: stageOf(o.GroupKind)})
		}
	}
	defined := sets.New[schema.GroupKind]()
	for _, o := range slices.Concat(selected, needed) {
		if o.GroupKind == export.Definition {
			kind, _ := o.Defines()
			defined.Insert(kind)
		}
	}
	for _, o := range selected {
		step := Step{Ref: diff.RefOf(o.Identity), object: o, stage: stageOf(o.GroupKind)}
		step.Action, step.Note = p.decide(o, live, defined)
		p.Steps = append(p.Steps, step)
	}
	slices.SortStableFunc(p.Steps, func(a, b Step) int {
		return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.Kind, b.Kind), a.Identity().Compare(b.Identity()))
	})
	return p, nil
}

// prerequisites returns the namespaces and the definitions that the selected objects need, and that are not among them.
func (p *Plan) prerequisites(f export.Folder, selected []export.Object) (needed []export.Object) {
	taken, missing, kinds := sets.New[manifest.Identity](), sets.New[string](), sets.New[schema.GroupKind]()
	for _, o := range selected {
		taken.Insert(o.Identity)
		if p.skips(o) || o.Locked != nil {
			continue
		}
		kinds.Insert(o.GroupKind)
		if o.Namespace != "" {
			missing.Insert(o.Namespace)
		}
	}
	for _, o := range f.Objects {
		wanted := o.GroupKind == namespaceKind && missing.Has(o.Name)
		if wanted {
			missing.Delete(o.Name)
		} else if o.GroupKind == export.Definition {
			kind, _ := o.Defines()
			wanted = kinds.Has(kind)
		}
		if wanted && !taken.Has(o.Identity) {
			needed = append(needed, o)
		}
	}
	for _, name := range sets.List(missing) {
		needed = append(needed, export.NewNamespace(name))
	}
	return needed
}

func (p *Plan) skips(o export.Object) bool {
	return runsOnce.Has(o.GroupKind) && !p.options.IncludeJobs
}

func (p *Plan) decide(o export.Object, live export.Live, defined sets.Set[schema.GroupKind]) (_ Action, note string) {
	object, known := live.Find(o.Identity)
	_, unserved := p.typeOf(o)
	switch {
	case object != nil && !object.DeleteAsked.IsZero():
		return Fail, errBeingDeleted.Error()
	case object != nil && o.Locked != nil && !p.options.UpdateExisting:
		return Keep, "it exists; its values were not compared, since " + o.Locked.Error()
	case o.Locked != nil:
		return Fail, o.Locked.Error()
	case object != nil:
		if _, differs := o.AsLive(object, nil); !differs {
			return Unchanged, ""
		} else if !p.options.UpdateExisting {
			return Keep, keptNote
		} else if p.skips(o) {
			return Skip, "--include-jobs changes it"
		}
		return Update, ""
	case p.skips(o):
		return Skip, "it would run again: --include-jobs creates it"
	case unserved != nil && !defined.Has(o.GroupKind):
		return Fail, unserved.Error()
	case !known:
		return Create, strings.TrimSuffix("unless it exists, which cannot be told, since its type cannot be listed; "+caveat(o), "; ")
	default:
		return Create, caveat(o)
	}
}

func (p *Plan) typeOf(o export.Object) (spoke.Type, error) {
	switch t, ok := p.cluster.Catalog().Find(o.GroupVersionKind()); {
	case !ok:
		return t, fmt.Errorf("the cluster has no kind %s: install what defines it, and restore again", phrase.Line(o.GroupKind.String()))
	case t.Version != o.Version:
		return t, fmt.Errorf("the cluster serves %s as %s, and not as %s: convert the document", t.Kind, t.Version, phrase.Line(o.Version))
	default:
		return t, nil
	}
}

// caveat says what an object comes back without.
func caveat(o export.Object) string {
	fields := o.Fields()
	spec := manifest.Get[manifest.Fields](fields, "spec")
	switch claim := o.GroupKind == (schema.GroupKind{Kind: "PersistentVolumeClaim"}); {
	case claim && (spec["volumeName"] != nil || spec["selector"] != nil):
		return "it binds to an existing volume: it has data only if that storage has survived"
	case claim && (spec["dataSource"] != nil || spec["dataSourceRef"] != nil):
		return "it comes up with the data of its dataSource, if that exists: a mirror has no volume data"
	case claim:
		return "it comes up EMPTY: a mirror has no volume data"
	case o.Kind == "StatefulSet" && len(manifest.Get[manifest.List](spec, "volumeClaimTemplates")) > 0:
		return "the claims that it creates come up EMPTY: a mirror has no volume data"
	case !o.Own && manifest.HoldsVariable(fields):
		return "its ${variables} are applied as they are written"
	default:
		return ""
	}
}

// Count returns the number of steps with one of the actions.
func (p *Plan) Count(actions ...Action) (n int) {
	for _, step := range p.Steps {
		if slices.Contains(actions, step.Action) {
			n++
		}
	}
	return n
}
