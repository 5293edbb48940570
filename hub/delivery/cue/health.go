package cue

import (
	"fmt"
	"slices"

	"cuelang.org/go/cue"
	cuejson "cuelang.org/go/encoding/json"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
)

var (
	checksPath = cue.ParsePath("timoni.healthChecks")
	objectPath = cue.MakePath(cue.Def("object"))
)

// healthCheck is one entry of a module's timoni.healthChecks. An empty Kind makes it apply to the whole group.
type healthCheck struct {
	schema.GroupKind
	value cue.Value
}

// healthChecks returns the entries of timoni.healthChecks, which may be a struct or a list.
func (e *evaluation) healthChecks(root cue.Value) (checks []healthCheck, _ error) {
	all := root.LookupPath(checksPath)
	if !all.Exists() {
		return nil, nil
	}
	entries, err := all.Fields()
	if list, listErr := all.List(); listErr == nil {
		entries = &list
		err = nil
	}
	for err == nil && entries.Next() {
		entry := entries.Value()
		// The group has to be given even if it is empty, as it is for the core kinds.
		if _, missing := entry.LookupPath(cue.ParsePath("group")).String(); missing != nil {
			err = fmt.Errorf("%s has no group", entry.Path())
		}
		kind := schema.GroupKind{Group: stringAt(entry, "group"), Kind: stringAt(entry, "kind")}
		checks = append(checks, healthCheck{GroupKind: kind, value: entry})
	}
	return checks, e.explain(v1alpha1.InvalidModuleReason, err)
}

// runHealthChecks adds the health of each live object to the result.
func (e *evaluation) runHealthChecks(root cue.Value) error {
	checks, err := e.healthChecks(root)
	if err != nil {
		return err
	}
	for _, live := range e.Live {
		expression, err := cuejson.Extract("object", live)
		if err != nil {
			return e.explain(v1alpha1.HealthCheckFailedReason, err)
		}
		e.result.Health = append(e.result.Health, healthOf(e.cue.BuildExpr(expression), checks))
	}
	return nil
}

// healthOf runs the check for an object's kind or, if there is none, the check for the object's group.
// A field of the check that cannot be evaluated, as when the object has no status yet, counts as false.
// If no field is true, the object is in progress.
func healthOf(object cue.Value, checks []healthCheck) HealthStatus {
	kind := schema.FromAPIVersionAndKind(stringAt(object, "apiVersion"), stringAt(object, "kind")).GroupKind()
	i := slices.IndexFunc(checks, func(c healthCheck) bool { return c.GroupKind == kind })
	if i < 0 {
		i = slices.IndexFunc(checks, func(c healthCheck) bool { return c.GroupKind == schema.GroupKind{Group: kind.Group} })
	}
	if i < 0 {
		return InProgress
	}
	filled := checks[i].value.FillPath(objectPath, object)
	for _, status := range []HealthStatus{InProgress, Failed, Current} {
		if isTrue, _ := filled.LookupPath(cue.MakePath(cue.Str(string(status)))).Bool(); isTrue {
			return status
		}
	}
	return InProgress
}
