package restore

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tideway.dev/tideway/spoke/manifest"
)

const (
	versionsPointer = "/spec/versions"
	// schemaTimeout is the time that API servers get to notice a changed schema. No status says when they have.
	schemaTimeout = 5 * time.Second
)

// valueRules are the keywords of a schema that the API server does not enforce on a value which is older than the keyword.
// Types and required fields are not among them, because a controller may depend on those.
var valueRules = []string{
	"x-kubernetes-validations", "enum", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
}

// createOlderThanSchema creates the mirrored custom resources that their own CustomResourceDefinition has refused. The old
// cluster had them, so they are older than the rule that refuses them. The definition lacks its valueRules until it is finished.
// A definition that the cluster had before the restore is never changed.
func (r *planRunner) createOlderThanSchema(ctx context.Context, writes []*stepWrite) {
	refused := where(writes, func(w *stepWrite) bool {
		return w.Action == Create && w.state == notWritten && w.object.WrittenByTideway && apierrors.IsInvalid(w.err)
	})
	var retried []*stepWrite
	for kind, o := range r.plan.definitions {
		ofKind := where(refused, func(w *stepWrite) bool { return w.object.GroupKind == kind })
		definition, isWritten := r.writes[o.Identity]
		if len(ofKind) == 0 || !isWritten || definition.Action != Create && !definition.resumes || definition.state == notWritten {
			continue
		}
		// Even a request that fails may have changed the definition, so the definition has to be finished in any case.
		definition.held = overrides{versionsPointer: withoutValueRules(o.Fields())}
		r.record(definition, unfinished, nil)
		if r.applyHold(ctx, definition.Step) == nil {
			retried = append(retried, ofKind...)
		}
	}
	waitForAll(ctx, r, "schemas", schemaTimeout, retried, func(w *stepWrite) bool {
		state, err := r.write(ctx, w.Step)
		r.record(w, state, err)
		return state != notWritten
	})
	for _, w := range where(retried, func(w *stepWrite) bool { return w.state != notWritten }) {
		// A damaged document looks just like an old object, so a drill proves nothing about it.
		finding := ToDo
		if r.plan.options.NothingRuns {
			finding = Unverified
		}
		r.plan.addFinding(finding, w.object.Identity, "it breaks a rule of its CustomResourceDefinition, so it is older than the rule "+
			"or its document has been edited: correct the object")
	}
}

// applyHold gives an object that exists its held fields, and marks the object as unfinished.
func (r *planRunner) applyHold(ctx context.Context, s *Step) error {
	t, err := r.plan.typeOf(s.object)
	if err != nil {
		return err
	}
	patch := manifest.Fields{}
	manifest.Put(patch, annotationPointer(manifest.UnfinishedAnnotation), "true")
	s.held.applyTo(patch)
	_, err = r.plan.cluster.Patch(ctx, t, s.Namespace, s.Name, patch)
	return err
}

// withoutValueRules removes the valueRules from the schemas of a CustomResourceDefinition, and returns its versions.
func withoutValueRules(definition manifest.Fields) manifest.Value {
	var strip func(schema manifest.Fields)
	strip = func(schema manifest.Fields) {
		maps.DeleteFunc(schema, func(keyword string, _ manifest.Value) bool { return slices.Contains(valueRules, keyword) })
		for name := range manifest.Get[manifest.Fields](schema, "properties") {
			strip(manifest.Get[manifest.Fields](schema, "properties", name))
		}
		for _, keyword := range []string{"items", "additionalProperties"} {
			if inner := manifest.Get[manifest.Fields](schema, keyword); inner != nil {
				strip(inner)
			}
		}
	}
	for _, version := range manifest.MapsAt(definition, "spec", "versions") {
		strip(manifest.Get[manifest.Fields](version, "schema", "openAPIV3Schema"))
	}
	return manifest.LookUp(definition, versionsPointer)
}
