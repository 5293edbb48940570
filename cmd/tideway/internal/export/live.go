package export

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	maxConcurrentLists = 4
	// discoveryLag is how long discovery may still list a type whose CustomResourceDefinition has been deleted.
	discoveryLag = 5 * time.Second
)

// ReclaimPolicyPointer points to the reclaim policy of a PersistentVolume. A manifest leaves out the default, which is Retain.
const ReclaimPolicyPointer = "/spec/persistentVolumeReclaimPolicy"

// listCall is one list request to the cluster and, once runLists has run it, the answer.
type listCall struct {
	spoke.Type
	// namespace is "" for a list across all namespaces, and for a cluster-scoped type.
	namespace  string
	keptStatus spoke.StatusPaths
	objects    []*spoke.Object
	err        error
}

// failure returns the message for a call that has failed.
func (l listCall) failure() string {
	if l.namespace == "" {
		return fmt.Sprintf("cannot list %s: %s", l.Type, phrase.Cause(l.err))
	}
	return fmt.Sprintf("cannot list %s in %s: %s", l.Type, phrase.Line(l.namespace), phrase.Cause(l.err))
}

// listCallsFor returns the calls that list a type in a scope: one for the whole cluster, or one for each namespace.
func listCallsFor(t spoke.Type, scope spoke.Scope) []listCall {
	if scope.All || !t.Namespaced {
		return []listCall{{Type: t}}
	}
	var calls []listCall
	for _, namespace := range sets.List(scope.Names) {
		calls = append(calls, listCall{Type: t, namespace: namespace})
	}
	return calls
}

// runLists runs the calls, and stores the objects or the error in each. It returns an error only if ctx ends.
func runLists(ctx context.Context, cluster *spoke.DirectClient, calls []listCall, progress ProgressFunc) error {
	var (
		group errgroup.Group
		mu    sync.Mutex
		done  int
	)
	group.SetLimit(maxConcurrentLists)
	for i := range calls {
		call := &calls[i]
		group.Go(func() error {
			call.objects, call.err = cluster.List(ctx, call.Type, call.namespace, call.keptStatus)
			if apierrors.IsNotFound(call.err) && wasRemoved(ctx, cluster, call.Type) {
				call.err = nil
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			progress("Reading the cluster", done, len(calls))
			return ctx.Err()
		})
	}
	return group.Wait()
}

// wasRemoved reports whether the cluster confirms that a type of its catalog has gone since, and its objects with it.
func wasRemoved(ctx context.Context, cluster *spoke.DirectClient, t spoke.Type) bool {
	isGone := func(ctx context.Context) (bool, error) { return cluster.IsTypeGone(ctx, t) }
	return wait.PollUntilContextTimeout(ctx, discoveryLag/20, discoveryLag, true, isGone) == nil
}

// ListedObjects holds the objects that have been listed on a cluster, and remembers which lists have failed.
type ListedObjects struct {
	objects map[manifest.Identity]*spoke.Object
	// types holds the version in which each kind is listed.
	types map[schema.GroupKind]spoke.Type
	// failed holds the message of each failed list. A key has the list's kind and namespace, and no name.
	failed map[manifest.Identity]string
}

// ListCounterparts lists the cluster's counterparts of a folder's objects: every type that occurs among them, in the version that the folder
// uses, in every namespace that occurs among them. A folder does not record the rules that selected its objects, so this is the best guess.
func ListCounterparts(ctx context.Context, cluster *spoke.DirectClient, objects []FolderObject, progress ProgressFunc) (ListedObjects, error) {
	live := newListedObjects()
	scope := spoke.Only()
	for _, o := range objects {
		if _, known := live.types[o.GroupKind]; !known {
			if t, served := cluster.Catalog().Find(o.GroupVersionKind()); served {
				live.types[o.GroupKind] = t
			} else if slices.Contains(cluster.Catalog().FailedGroups, o.Group) {
				live.failed[manifest.Identity{GroupKind: o.GroupKind, Namespace: o.Namespace}] = discoveryProblem(o.Group)
			}
		}
		if o.GroupKind == spoke.NamespaceType.GroupKind() {
			scope.Names.Insert(o.Name)
		} else if o.Namespace != "" {
			scope.Names.Insert(o.Namespace)
		}
	}
	var calls []listCall
	for _, t := range live.types {
		calls = append(calls, listCallsFor(t, scope)...)
	}
	err := runLists(ctx, cluster, calls, progress)
	live.add(calls)
	return live, err
}

func newListedObjects() ListedObjects {
	return ListedObjects{
		objects: map[manifest.Identity]*spoke.Object{},
		types:   map[schema.GroupKind]spoke.Type{},
		failed:  map[manifest.Identity]string{},
	}
}

// add stores the answers of calls that have been run.
func (l ListedObjects) add(calls []listCall) {
	for _, call := range calls {
		if call.err != nil {
			l.failed[manifest.Identity{GroupKind: call.GroupKind(), Namespace: call.namespace}] = call.failure()
		}
		for _, o := range call.objects {
			l.objects[manifest.Identity{GroupKind: call.GroupKind(), Namespace: o.Namespace, Name: o.Name}] = o
		}
	}
}

// Find returns an object, or nil if it was not listed. known is false if the object may exist all the same, because the list
// of its kind in its namespace has failed.
func (l ListedObjects) Find(id manifest.Identity) (_ *spoke.Object, known bool) {
	object, exists := l.objects[id]
	_, failed := l.failed[manifest.Identity{GroupKind: id.GroupKind, Namespace: id.Namespace}]
	return object, exists || !failed
}

// All yields every listed object.
func (l ListedObjects) All() iter.Seq2[manifest.Identity, *spoke.Object] { return maps.All(l.objects) }

// parseLive returns the fields of an object from the cluster. The YAML is Tideway's own output, so it always parses.
func parseLive(object *spoke.Object) manifest.Fields {
	fields, _ := manifest.Parse(object.YAML.Bytes())
	return fields
}

// comparedFields returns the fields of a live object, without what the hub keeps out of a hand-written document: the digests
// that a webhook pins, and the timestamps of restarts. written are the fields of o.
func (o FolderObject) comparedFields(written manifest.Fields, live *spoke.Object) manifest.Fields {
	fields := parseLive(live)
	if !o.WrittenByTideway {
		manifest.DropPins(written, fields)
		manifest.DropRestarts(written, fields)
	}
	return fields
}

// AdaptToLive returns the folder's object with the fewest edits that make it describe the live object, and whether any edit was needed.
// Defaults, values that the cluster assigns, Flux variables, and the fields at the ignored JSON pointers need no edit.
func (o FolderObject) AdaptToLive(live *spoke.Object, ignored []string) (_ manifest.Fields, differs bool) {
	written := o.Fields()
	liveFields := o.comparedFields(written, live)
	// A restore reattaches a provisioned volume as Retain, whatever its policy was.
	if live.ProvisionedVolume && manifest.LookUp(liveFields, ReclaimPolicyPointer) == nil {
		ignored = append(slices.Clip(ignored), ReclaimPolicyPointer)
	}
	// Argo CD substitutes nothing.
	if o.applier != nil && !o.applier.IsFlux() {
		literal := manifest.AdaptLiteral(written, liveFields, live.LiveFacts, ignored)
		return literal.Document, literal.Changed
	}
	adapted := manifest.Adapt(written, liveFields, live.LiveFacts, ignored)
	// ${x} is compared as plain text in two cases. One is a variable that could not produce the live value. The other is a document
	// that Tideway wrote for an object that Flux does not apply: there, ${x} is simply what the cluster had.
	variableCannotMatch := adapted.BlockingVariable != ""
	variablesArePlainText := o.WrittenByTideway && !live.AppliedByFlux && manifest.ValueHasVariable(written)
	if variableCannotMatch || variablesArePlainText {
		literal := replaceVariables(adapted.Document, liveFields, "", ignored).(manifest.Fields)
		return literal, !manifest.Equal(literal, written)
	}
	return adapted.Document, adapted.Changed
}

// replaceVariables returns written with the live value in place of each string or list that holds a Flux variable.
// Such a field is dropped if the live object lacks it. pointer is where written is in its document.
func replaceVariables(written, live manifest.Value, pointer string, ignored []string) manifest.Value {
	if !manifest.ValueHasVariable(written) || slices.Contains(ignored, pointer) {
		return written
	}
	fields, isMap := written.(manifest.Fields)
	liveFields, liveIsMap := live.(manifest.Fields)
	if !isMap || !liveIsMap {
		return live
	}
	result := manifest.Fields{}
	for key, value := range fields {
		replaced := replaceVariables(value, liveFields[key], manifest.ChildPointer(pointer, key), ignored)
		if replaced != nil || value == nil {
			result[key] = replaced
		}
	}
	return result
}
