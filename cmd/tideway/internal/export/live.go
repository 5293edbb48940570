package export

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const listsAtOnce = 4

// listing is the list of one type in one namespace, or with "" in all.
type listing struct {
	spoke.Type
	namespace string
	objects   []*spoke.Object
	err       error
}

func (l listing) failure() string {
	if l.namespace == "" {
		return fmt.Sprintf("cannot list %s: %s", l.Type, phrase.Cause(l.err))
	}
	return fmt.Sprintf("cannot list %s in %s: %s", l.Type, phrase.Line(l.namespace), phrase.Cause(l.err))
}

func listingsOf(t spoke.Type, scope spoke.Scope) (all []listing) {
	if scope.All || !t.Namespaced {
		return []listing{{Type: t}}
	}
	for _, namespace := range sets.List(scope.Names) {
		all = append(all, listing{Type: t, namespace: namespace})
	}
	return all
}

// list fills in the listings. It fails only if ctx ends.
func list(ctx context.Context, cluster *spoke.Visit, all []listing, progress Progress) error {
	var (
		group errgroup.Group
		mu    sync.Mutex
		done  int
	)
	group.SetLimit(listsAtOnce)
	for i := range all {
		group.Go(func() error {
			all[i].objects, all[i].err = cluster.List(ctx, all[i].Type, all[i].namespace)
			mu.Lock()
			defer mu.Unlock()
			done++
			progress("Reading the cluster", done, len(all))
			return ctx.Err()
		})
	}
	return group.Wait()
}

// Live is what a cluster has of some types in some namespaces.
type Live struct {
	objects map[manifest.Identity]*spoke.Object
	types   map[schema.GroupKind]spoke.Type
	// failed is keyed by identities without a name. One without a namespace stands for all.
	failed map[manifest.Identity]string
}

// ReadLike lists the types that objects have, in their versions and in the namespaces that any of them is in.
// A folder does not say what its rules were, so that is the nearest that can be told.
func ReadLike(ctx context.Context, cluster *spoke.Visit, objects []Object, progress Progress) (Live, error) {
	live, scope := newLive(), spoke.Only()
	for _, o := range objects {
		if _, known := live.types[o.GroupKind]; !known {
			if t, ok := cluster.Catalog().Find(o.GroupVersionKind()); ok {
				live.types[o.GroupKind] = t
			}
		}
		if o.GroupKind == spoke.NamespaceType.GroupKind() {
			scope.Names.Insert(o.Name)
		} else if o.Namespace != "" {
			scope.Names.Insert(o.Namespace)
		}
	}
	var all []listing
	for _, t := range live.types {
		all = append(all, listingsOf(t, scope)...)
	}
	return live, live.read(ctx, cluster, all, progress)
}

func newLive() Live {
	return Live{objects: map[manifest.Identity]*spoke.Object{}, types: map[schema.GroupKind]spoke.Type{}, failed: map[manifest.Identity]string{}}
}

func (l Live) read(ctx context.Context, cluster *spoke.Visit, all []listing, progress Progress) error {
	err := list(ctx, cluster, all, progress)
	for _, listed := range all {
		if listed.err != nil {
			l.failed[manifest.Identity{GroupKind: listed.GroupKind(), Namespace: listed.namespace}] = listed.failure()
		}
		for _, o := range listed.objects {
			l.objects[manifest.Identity{GroupKind: listed.GroupKind(), Namespace: o.Namespace, Name: o.Name}] = o
		}
	}
	return err
}

// Find returns nil for an object that does not exist, and known is false if that cannot be told.
func (l Live) Find(id manifest.Identity) (_ *spoke.Object, known bool) {
	object, exists := l.objects[id]
	_, failed := l.failed[manifest.Identity{GroupKind: id.GroupKind, Namespace: id.Namespace}]
	return object, exists || !failed
}

// AsLive returns an object as it would have to be written to describe a live one. Defaults, what the cluster assigns,
// and the ignored fields make no difference.
func (o Object) AsLive(live *spoke.Object, ignored []string) (_ manifest.Fields, differs bool) {
	written := o.Fields()
	// A stream's YAML reads back.
	fields, _ := manifest.Parse(live.YAML)
	adapted := manifest.Adapt(written, fields, live.Facts, ignored)
	// In a mirror that nothing applies, ${x} is just what the cluster had.
	if adapted.Stuck != "" || o.Own && !live.Flux && manifest.HoldsVariable(written) {
		literal := takeLiterally(adapted.Document, fields, "", ignored).(manifest.Fields)
		return literal, !manifest.Equal(literal, written)
	}
	return adapted.Document, adapted.Changed
}

// takeLiterally puts the live value in the place of each that holds a variable.
func takeLiterally(written, live manifest.Value, pointer string, ignored []string) manifest.Value {
	if !manifest.HoldsVariable(written) || slices.Contains(ignored, pointer) {
		return written
	}
	fields, isMap := written.(manifest.Fields)
	liveFields, liveIsMap := live.(manifest.Fields)
	if !isMap || !liveIsMap {
		return live
	}
	result := manifest.Fields{}
	for key, value := range fields {
		result[key] = takeLiterally(value, liveFields[key], manifest.Child(pointer, key), ignored)
		if result[key] == nil && value != nil {
			delete(result, key)
		}
	}
	return result
}
