package export

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// ObjectSelector says which objects a command works on: by namespace, by type and name, and by label.
type ObjectSelector struct {
	diff.Filter
	// Labels must not be nil.
	Labels labels.Selector
	// Sensitive tells the types whose values are encrypted in a folder, and hidden in output.
	Sensitive policy.SensitiveTypes
}

// Selects reports whether the object with this identity and these labels is selected.
func (s ObjectSelector) Selects(id manifest.Identity, objectLabels labels.Set) bool {
	return s.Matches(id) && s.Labels.Matches(objectLabels)
}

// RequireMatches fails if nothing is selected, or if one of the given namespaces or patterns matches none of the selected objects,
// because it is then probably misspelt. where names the folder for the message.
func (s ObjectSelector) RequireMatches(where string, selected []FolderObject) error {
	matchesAny := func(filter diff.Filter) bool {
		return slices.ContainsFunc(selected, func(o FolderObject) bool { return filter.Matches(o.Identity) })
	}
	for _, name := range s.Namespaces {
		if !matchesAny(diff.Filter{Namespaces: []string{name}}) {
			return fmt.Errorf("nothing in %s is selected in the namespace %q", where, name)
		}
	}
	for _, pattern := range s.Patterns {
		if !matchesAny(diff.Filter{Patterns: []diff.Pattern{pattern}}) {
			return fmt.Errorf("nothing in %s is selected by %q", where, pattern)
		}
	}
	if len(selected) == 0 {
		return fmt.Errorf("nothing in %s is selected", where)
	}
	return nil
}

// view returns what to list: the same that a GitTarget would watch if its rules matched the selection.
// Cluster-scoped types are included only if no namespace is named.
func (s ObjectSelector) view(catalog *spoke.Catalog) (policy.View, error) {
	rules, err := s.resourceRules(catalog)
	if err != nil {
		return policy.View{}, err
	}
	scope := spoke.Only(s.Namespaces...)
	scope.All = len(s.Namespaces) == 0
	view := policy.View{Sensitive: s.Sensitive, IncludeNamespaces: true}
	for _, rule := range rules {
		view.Selections = append(view.Selections, policy.Selection{Rule: rule, Namespaces: scope, Sensitive: scope})
		if scope.All {
			view.Selections = append(view.Selections, policy.Selection{Rule: rule, ClusterScoped: true, Namespaces: scope, Sensitive: scope})
		}
	}
	return view, nil
}

// resourceRules returns a rule for each of the cluster's types that a pattern names, or one wildcard rule if there is no pattern.
func (s ObjectSelector) resourceRules(catalog *spoke.Catalog) ([]v1alpha1.ResourceRule, error) {
	wildcard := v1alpha1.ResourceRule{Resources: []string{v1alpha1.Wildcard}}
	if len(s.Patterns) == 0 {
		return []v1alpha1.ResourceRule{wildcard}, nil
	}
	var rules []v1alpha1.ResourceRule
	for _, pattern := range s.Patterns {
		if pattern.Kind == "" {
			rules = append(rules, wildcard)
		}
		found := false
		for _, t := range catalog.Types {
			// Of the types that cannot be watched, a pattern without a type gets only those that the wildcard means.
			if pattern.MatchesKind(t.GroupKind()) && (pattern.Kind != "" || !t.Unwatchable) {
				found = true
				rules = append(rules, v1alpha1.ResourceRule{Resources: []string{t.Resource}, APIGroups: []string{t.Group}})
			}
		}
		if groups := undiscovered(catalog, pattern); !found && len(groups) > 0 {
			return nil, fmt.Errorf("cannot tell whether the cluster has the type %q: %s", pattern.Kind, discoveryProblem(groups[0]))
		}
		if !found {
			return nil, fmt.Errorf("the cluster has no type %q: see kubectl api-resources", pattern.Kind)
		}
	}
	return rules, nil
}

// discoveryProblems returns a message for each API group that may have selected objects, and whose discovery has failed.
func (s ObjectSelector) discoveryProblems(catalog *spoke.Catalog) (problems []string) {
	patterns := s.Patterns
	if len(patterns) == 0 {
		patterns = []diff.Pattern{{}}
	}
	for _, pattern := range patterns {
		for _, group := range undiscovered(catalog, pattern) {
			problems = append(problems, discoveryProblem(group))
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}

// undiscovered returns the groups whose discovery has failed, and in which a pattern may match a type. A pattern without a
// group matches its kind in every group, so a match elsewhere does not settle that.
func undiscovered(catalog *spoke.Catalog, pattern diff.Pattern) []string {
	_, named, hasGroup := strings.Cut(strings.ToLower(pattern.Kind), ".")
	return slices.DeleteFunc(slices.Clone(catalog.FailedGroups), func(group string) bool {
		if hasGroup {
			return group != named
		}
		return !catalog.MayHideWritableTypes(group)
	})
}

func discoveryProblem(group string) string {
	return "cannot discover the types of the API group " + phrase.Line(group)
}
