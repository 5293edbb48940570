package restore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tideway.dev/tideway/spoke/manifest"
)

var errInvalid = apierrors.NewInvalid(schema.GroupKind{}, "a", field.ErrorList{field.Invalid(field.NewPath("data"), "wombat", "no")})

func forbidden(text string) error {
	return apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "a", errors.New(text))
}

func TestWhichWritesAreDue(t *testing.T) {
	for why, c := range map[string]struct {
		write stepWrite
		want  bool
	}{
		"it has not been tried":           {stepWrite{}, true},
		"it is done":                      {stepWrite{state: finished}, false},
		"admission may accept it later":   {stepWrite{err: forbidden("no such ServiceAccount")}, true},
		"the old object may go":           {stepWrite{err: errBeingDeleted}, true},
		"an invalid object stays invalid": {stepWrite{err: errInvalid}, false},
		"an unknown field stays unknown":  {stepWrite{err: apierrors.NewBadRequest("unknown field")}, false},
		"the user has interrupted":        {stepWrite{err: context.Canceled}, false},
	} {
		require.Equal(t, c.want, c.write.isDueFor(notWritten), why)
	}
}

func TestActionForExisting(t *testing.T) {
	for why, c := range map[string]struct {
		differs, mayUpdate bool
		want               StepAction
	}{
		"it matches already":     {mayUpdate: true, want: Unchanged},
		"updates were not asked": {differs: true, want: Keep},
		"updates were asked for": {differs: true, mayUpdate: true, want: Update},
	} {
		action, _ := actionForExisting(c.differs, c.mayUpdate)
		require.Equal(t, c.want, action, why)
	}
}

func TestUpdatePatch(t *testing.T) {
	for why, c := range map[string]struct{ current, desired, want string }{
		"only differences are sent":  {"{a: 1, b: {c: 1, d: 1}}", "{a: 1, b: {c: 1, d: 2}}", "{b: {d: 2}}"},
		"a dropped field is removed": {"{a: 1, b: 1}", "{a: 1}", "{b: null}"},
		"a list is replaced":         {"{a: [1, 2]}", "{a: [2]}", "{a: [2]}"},
		"large integers stay exact":  {"{a: 9007199254740992}", "{a: 9007199254740993}", "{a: 9007199254740993}"},
		"finalizers are left alone":  {"{metadata: {finalizers: [a]}}", "{metadata: {}}", "{}"},
		"a new strategy drops the old one's defaults": {
			"{spec: {}}", "{spec: {strategy: {type: Recreate}}}", "{spec: {strategy: {type: Recreate, rollingUpdate: null}}}",
		},
	} {
		want := parse(t, c.want)
		want["metadata"] = manifest.Fields{"resourceVersion": "7"}
		require.Equal(t, want, updatePatch(parse(t, c.current), parse(t, c.desired), "7"), why)
	}
}

func TestTheClustersMessageIsShownOnlyIfItCannotQuoteASecret(t *testing.T) {
	for why, c := range map[string]struct {
		err              error
		sensitive, shown bool
	}{
		"an ordinary object":             {err: errInvalid, shown: true},
		"an invalid Secret":              {err: errInvalid, sensitive: true},
		"a refusal by admission":         {err: forbidden("wombat is too short"), sensitive: true},
		"a refusal by RBAC":              {err: forbidden(`User "wombat" cannot create`), sensitive: true, shown: true},
		"a webhook that words like RBAC": {err: apierrors.NewBadRequest("it is forbidden: User wombat"), sensitive: true},
		"a missing namespace":            {err: apierrors.NewNotFound(schema.GroupResource{}, "wombat"), sensitive: true, shown: true},
		"a failed connection":            {err: errors.New("dial wombat"), sensitive: true, shown: true},
	} {
		require.Equal(t, c.shown, strings.Contains(explain(c.err, c.sensitive), "wombat"), why)
	}
}

func TestAKustomizationIsResumedAfterThoseThatItApplies(t *testing.T) {
	appliedBy := func(name, parent string) string {
		return document(kustomizationKind.String(), "flux/"+name, "") +
			fmt.Sprintf(` # {"labels":{%q:%q,%q:"flux"}}`, manifest.FluxNameLabel, parent, manifest.FluxNamespaceLabel)
	}
	folder := folderOf(t, appliedBy("a-root", "a-root"), appliedBy("b-child", "a-root"), appliedBy("c-grandchild", "b-child"), appliedBy("d-orphan", "gone"))
	var writes []*stepWrite
	for _, o := range folder.ofKind(kustomizationKind) {
		writes = append(writes, &stepWrite{Step: &Step{object: o}})
	}
	require.Equal(t, [][]*stepWrite{{writes[2]}, {writes[1]}, {writes[0], writes[3]}}, folder.deepestFirst(writes))
}
