package policy

import (
	"path"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

// Operations is a set of operations. An empty set means that an object is not selected.
type Operations uint8

// AllOperations has every operation.
const AllOperations Operations = 1<<len(operations) - 1

var operations = [...]spoke.WatchOperation{spoke.Create, spoke.Update, spoke.Delete}

// Has reports whether the set has an operation.
func (o Operations) Has(operation spoke.WatchOperation) bool {
	return o&(1<<slices.Index(operations[:], operation)) != 0
}

func operationsOf(rule v1alpha1.ResourceRule) Operations {
	if len(rule.Operations) == 0 || slices.Contains(rule.Operations, v1alpha1.Wildcard) {
		return AllOperations
	}
	var set Operations
	for i, operation := range operations {
		if slices.Contains(rule.Operations, v1alpha1.Operation(operation)) {
			set |= 1 << i
		}
	}
	return set
}

// Route says which objects of one type reach a target.
type Route struct {
	Type spoke.Type
	// Scope is where the type is watched.
	Scope     spoke.Scope
	Sensitive bool
	// Optional is true if a forbidden list of the type is no fault of the target. That is so for the Namespaces
	// that spec.includeNamespaces adds.
	Optional bool

	// excludedNamespace is left out even if Scope is All. It hides the hub's own Secrets.
	excludedNamespace string
	filters           []itemFilter
}

// itemFilter is what one item of a rule selects among the watched objects.
type itemFilter struct {
	namespaces, names spoke.Scope
	// excludedNames are globs.
	excludedNames []string
	// selector is nil if labels do not matter.
	selector   labels.Selector
	operations Operations
	// generated is true if objects that controllers have created are selected too.
	generated bool
}

// add extends the route by an item of a rule. An item whose selector does not parse adds nothing.
func (r *Route) add(s Selection) {
	scope := s.Namespaces
	if r.Sensitive {
		scope = s.Sensitive
	}
	f := itemFilter{
		namespaces: withoutFallbackNames(scope), names: everything, operations: operationsOf(s.Rule),
		generated: includesGenerated(s.Rule, r.Type.GroupResource()),
	}
	f.excludedNames, _ = excludedNames(s.Rule, r.Type.GroupResource())
	if s.Rule.Selector != nil {
		var err error
		f.selector, err = metav1.LabelSelectorAsSelector(s.Rule.Selector)
		if err != nil {
			return
		}
	}
	r.Scope = r.Scope.Union(scope)
	r.filters = append(r.filters, f)
}

// includesGenerated reports whether an item of a rule selects all the generated objects of a type.
func includesGenerated(rule v1alpha1.ResourceRule, resource schema.GroupResource) bool {
	// Controllers write these types, so a rule means their generated objects exactly if it names the type.
	if isRuntimeState(resource) || isEndpoints(resource) {
		return slices.Contains(rule.Resources, resource.Resource)
	}
	return rule.IncludeGenerated
}

// withoutFallbackNames drops the names from a cluster-wide scope. They say where to watch if a cluster-wide
// watch is forbidden, and do not change what is selected.
func withoutFallbackNames(scope spoke.Scope) spoke.Scope {
	if scope.All {
		return everything
	}
	return scope
}

// Has reports whether the route covers a namespace.
func (r Route) Has(namespace string) bool {
	return r.Scope.Has(namespace) && (r.excludedNamespace == "" || namespace != r.excludedNamespace)
}

// Selects returns the operations that are mirrored for an object. A generated object is selected if an item asks for
// generated objects, or if no controller could make the object again after a restore.
func (r Route) Selects(object *spoke.Object) (set Operations) {
	if object.NeverMirrored {
		return 0
	}
	for _, f := range r.filters {
		if r.matches(f, object) && (f.generated || !object.Generated || object.Irreplaceable) {
			set |= f.operations
		}
	}
	return set
}

// SelectsGenerated reports whether the route may select generated objects that a controller would create again.
func (r Route) SelectsGenerated() bool {
	return slices.ContainsFunc(r.filters, func(f itemFilter) bool { return f.generated })
}

// Obsoletes reports whether only its being a runtime object keeps the route from selecting an object and its deletion.
func (r Route) Obsoletes(object *spoke.Object) bool {
	return object.Runtime && r.Selects(object) == 0 &&
		slices.ContainsFunc(r.filters, func(f itemFilter) bool { return r.matches(f, object) && f.operations.Has(spoke.Delete) })
}

// SelectsOnlyForRecovery reports whether an object is generated, and no item of a rule asks for generated objects like it.
func (r Route) SelectsOnlyForRecovery(object *spoke.Object) bool {
	return object.Irreplaceable && !slices.ContainsFunc(r.filters, func(f itemFilter) bool { return f.generated && r.matches(f, object) })
}

func (r Route) matches(f itemFilter, object *spoke.Object) bool {
	return r.covers(f, object) && (f.selector == nil || f.selector.Matches(object.Labels))
}

// OperationsIfDeselected returns the operations that are mirrored for an object that Tideway has written to Git and that
// no item selects any more. Any item that covers the object's namespace may have selected it earlier, so only
// the operations that all of those items allow count.
func (r Route) OperationsIfDeselected(object *spoke.Object) Operations {
	set, covered := AllOperations, false
	for _, f := range r.filters {
		if r.covers(f, object) {
			set &= f.operations
			covered = true
		}
	}
	if !covered {
		return 0
	}
	return set
}

func (r Route) covers(f itemFilter, object *spoke.Object) bool {
	isExcluded := slices.ContainsFunc(f.excludedNames, func(glob string) bool {
		// The schema admits only well-formed globs.
		matches, _ := path.Match(glob, object.Name)
		return matches
	})
	return !isExcluded && r.Has(object.Namespace) && f.namespaces.Has(object.Namespace) && f.names.Has(object.Name)
}

// SameFilters reports whether two routes select the same objects in the namespaces that both cover.
func (r Route) SameFilters(other Route) bool { return reflect.DeepEqual(r.filters, other.filters) }
