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

type healthCheck struct {
	schema.GroupKind
	value cue.Value
}

// healthChecks returns the entries of timoni.healthChecks, which is a struct or a list.
func (e *evaluation) healthChecks(root cue.Value) (checks []healthCheck, _ error) {
	all := root.LookupPath(checksPath)
	if !all.Exists() {
		return nil, nil
	}
	entries, err := all.Fields()
	if list, listErr := all.List(); listErr == nil {
		entries, err = &list, nil
	}
	for err == nil && entries.Next() {
		entry := entries.Value()
		if _, missing := entry.LookupPath(cue.ParsePath("group")).String(); missing != nil {
			err = fmt.Errorf("%s has no group", entry.Path())
		}
		checks = append(checks, healthCheck{GroupKind: schema.GroupKind{Group: stringAt(entry, "group"), Kind: stringAt(entry, "kind")}, value: entry})
	}
	return checks, e.explain(v1alpha1.InvalidModuleReason, err)
}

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

// healthOf prefers a check for the kind to one for its group. What cannot be evaluated is false.
func healthOf(object cue.Value, checks []healthCheck) HealthStatus {
	kind := schema.FromAPIVersionAndKind(stringAt(object, "apiVersion"), stringAt(object, "kind")).GroupKind()
	for _, wanted := range []schema.GroupKind{kind, {Group: kind.Group}} {
		i := slices.IndexFunc(checks, func(c healthCheck) bool { return c.GroupKind == wanted })
		if i < 0 {
			continue
		}
		filled := checks[i].value.FillPath(objectPath, object)
		for _, verdict := range []HealthStatus{InProgress, Failed, Current} {
			if holds, _ := filled.LookupPath(cue.MakePath(cue.Str(string(verdict)))).Bool(); holds {
				return verdict
			}
		}
		break
	}
	return InProgress
}
