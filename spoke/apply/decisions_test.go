package apply

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestDecideOwnership(t *testing.T) {
	for why, c := range map[string]struct {
		facts ownershipFacts
		want  ownershipDecision
	}{
		"another release's object is a conflict":            {ownershipFacts{inTheirInventory: true}, ownershipConflict},
		"having listed the object too does not win it":      {ownershipFacts{inTheirInventory: true, inOurInventory: true}, ownershipConflict},
		"a retired release hands its object over":           {ownershipFacts{inTheirInventory: true, weReplaceThem: true}, inheritFromRetired},
		"an annotation without an inventory proves nothing": {ownershipFacts{}, adoptAbandoned},
		"an object that its inventory gave up is adopted":   {ownershipFacts{theirInventoryExists: true}, adoptAbandoned},
		"a one-off object is shared with its owner":         {ownershipFacts{oneOff: true, inTheirInventory: true}, leaveWithOwner},
		"a one-off object is saved from a retired owner": {
			ownershipFacts{oneOff: true, inTheirInventory: true, weReplaceThem: true}, inheritFromRetired,
		},
		"a stranger's abandoned one-off object is not taken": {ownershipFacts{oneOff: true}, leaveWithOwner},
		"our one-off returns from a deleted successor":       {ownershipFacts{oneOff: true, inOurInventory: true}, adoptAbandoned},
		"our one-off stays with a successor that exists": {
			ownershipFacts{oneOff: true, inOurInventory: true, theirInventoryExists: true}, leaveWithOwner,
		},
	} {
		require.Equal(t, c.want, decideOwnership(c.facts), why)
	}
}

func TestNeedsUpgrade(t *testing.T) {
	for why, c := range map[string]struct {
		inventory storedInventory
		takeOver  bool
		want      bool
	}{
		"the same release only checks for drift": {inventory: storedInventory{fingerprint: "new"}},
		"the objects have changed":               {inventory: storedInventory{fingerprint: "old"}, want: true},
		"an upgrade was left unfinished":         {want: true},
		"the objects were orphaned":              {inventory: storedInventory{fingerprint: "new", orphaned: true}, want: true},
		"another release has had an object":      {inventory: storedInventory{fingerprint: "new"}, takeOver: true, want: true},
	} {
		require.Equal(t, c.want, needsUpgrade(&c.inventory, "new", []*desiredObject{{takeOver: c.takeOver}}), why)
	}
}

func TestOnlyAJobThatSucceededAndDeletedItselfIsNotRunAgain(t *testing.T) {
	const ttl = "ttlSecondsAfterFinished: 0"
	for why, c := range map[string]struct {
		spec                     string
		exists, wasHealthy, want bool
	}{
		"it succeeded and is gone":       {spec: ttl, wasHealthy: true, want: true},
		"it was never seen to succeed":   {spec: ttl},
		"it still exists":                {spec: ttl, wasHealthy: true, exists: true},
		"someone else must have deleted": {wasHealthy: true},
	} {
		job := parseObject(t, "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {"+c.spec+"}}")
		object := &desiredObject{desired: job, inventoryEntry: inventoryEntry{Ref: RefOf(job)}}
		if c.exists {
			object.live = job
		}
		cache := &SyncCache{}
		cache.resetUnlessFor("1")
		if c.wasHealthy {
			cache.healthyAt[object.ResourceID] = "7"
		}
		require.Equal(t, c.want, hasAlreadyRun(object, cache), why)
		cache.resetUnlessFor("2")
		require.False(t, hasAlreadyRun(object, cache), "a new version runs the Job again")
	}
}

func TestWhichOwnObjectsMayBeDeleted(t *testing.T) {
	const namespace, crd, plain = "v1, kind: Namespace", "apiextensions.k8s.io/v1, kind: CustomResourceDefinition", "v1, kind: Secret"
	for why, c := range map[string]struct {
		kind, prune string
		want        bool
	}{
		"our own object":                 {kind: plain, want: true},
		"an object that asks to be kept": {kind: plain, prune: disabled},
		"a Namespace is kept by default": {kind: namespace},
		"a claim is kept by default":     {kind: "v1, kind: PersistentVolumeClaim"},
		"a volume is kept by default":    {kind: "v1, kind: PersistentVolume"},
		"a claim that asks for it":       {kind: "v1, kind: PersistentVolumeClaim", prune: enabled, want: true},
		"a CRD is kept by default":       {kind: crd},
		"a Namespace that asks for it":   {kind: namespace, prune: enabled, want: true},
		"a CRD that asks for it":         {kind: crd, prune: enabled, want: true},
	} {
		live := parseObject(t, "{apiVersion: "+c.kind+", metadata: {name: a}}")
		live.SetAnnotations(map[string]string{pruneAnnotation: c.prune})
		require.Equal(t, c.want, reasonToKeep(live, shop, false) == "", why)
	}
}

func TestStaleEntries(t *testing.T) {
	listed := ResourceID{Group: "example.com", Kind: "Widget", Namespace: "prod", Name: "a"}
	for why, c := range map[string]struct {
		id              ResourceID
		resolved, stale bool
	}{
		"the same object in another version": {id: listed, resolved: true},
		"the object has moved to another namespace": {
			id: ResourceID{Group: "example.com", Kind: "Widget", Namespace: "test", Name: "a"}, resolved: true, stale: true,
		},
		"the same kind in another group": {
			id: ResourceID{Group: "other.com", Kind: "Widget", Namespace: "prod", Name: "a"}, resolved: true, stale: true,
		},
		"an unresolved object may be the listed one": {id: ResourceID{Group: "example.com", Kind: "Widget", Name: "a"}},
		"an unresolved object of another name":       {id: ResourceID{Group: "example.com", Kind: "Widget", Name: "b"}, stale: true},
	} {
		inventory := newInventory(shop.String())
		inventory.entries[listed] = inventoryEntry{Ref: Ref{ResourceID: listed, Version: "v1"}}
		object := &desiredObject{resolved: c.resolved, inventoryEntry: inventoryEntry{Ref: Ref{ResourceID: c.id, Version: "v2"}}}
		require.Equal(t, c.stale, len(staleEntries(inventory, []*desiredObject{object})) == 1, why)
	}
}

func TestDeletionReversesTheStepsAndTheKinds(t *testing.T) {
	entry := func(step int, group, kind string) inventoryEntry {
		return inventoryEntry{Step: step, Ref: Ref{ResourceID: ResourceID{Group: group, Kind: kind}}}
	}
	var steps [][]string
	for _, step := range deletionSteps([]inventoryEntry{
		entry(0, "", "Namespace"), entry(0, "apps", "Deployment"), entry(2, "", "Secret"), entry(0, "example.com", "Widget"),
		entry(0, "admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
	}) {
		steps = append(steps, names(step))
	}
	require.Equal(t, [][]string{{"Secret"}, {"ValidatingWebhookConfiguration", "Widget", "Deployment", "Namespace"}}, steps)
}

func TestARefusedUpdateLeadsToAReplacementOrAHint(t *testing.T) {
	immutable := invalid(field.Invalid(field.NewPath("spec", "selector"), "x", "field is immutable"))
	forced := configMap("a", "1", "force: enabled")
	for why, c := range map[string]struct {
		desired       string
		missing       bool
		err           error
		replace, hint bool
	}{
		"a forced object with an immutable field": {desired: forced, err: immutable, replace: true},
		"an unforced object gets a hint":          {desired: configMap("a", "1"), err: immutable, hint: true},
		"a plain mistake gets no hint":            {desired: configMap("a", "1"), err: invalid(field.Required(field.NewPath("data"), ""))},
		"a CRD gets no hint":                      {desired: widgetCRD, err: immutable},
		"a new object has nothing to replace":     {desired: forced, missing: true, err: immutable},
		"a conflict is someone else's write": {
			desired: forced, err: apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("changed")),
		},
		"a missing permission":                    {desired: forced, err: apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New("no"))},
		"a webhook's word for an immutable field": {desired: forced, err: apierrors.NewBadRequest("size is immutable"), replace: true},
	} {
		object := &desiredObject{desired: parseObject(t, c.desired)}
		if !c.missing {
			object.live = object.desired
		}
		require.Equal(t, c.replace, mayNeedReplacing(object, c.err), why)
		require.Equal(t, c.hint, hasImmutableChange(object, c.err), why)
	}
}

func TestAcceptedOnceOldIsGone(t *testing.T) {
	service := func(nodePort string) *unstructured.Unstructured {
		return parseObject(t, "{apiVersion: v1, kind: Service, spec: {ports: [{nodePort: "+nodePort+"}]}}")
	}
	forbidden := func(text string) error { return apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New(text)) }
	for why, c := range map[string]struct {
		err  error
		want bool
	}{
		"the old object is gone already": {nil, true},
		"only the name is taken":         {apierrors.NewAlreadyExists(schema.GroupResource{}, "a"), true},
		"the old object has the node port": {
			invalid(field.Invalid(field.NewPath("nodePort"), 30000, "provided port is already allocated")), true,
		},
		"the old object uses the quota":  {forbidden("exceeded quota: all"), true},
		"the new object is invalid":      {invalid(field.Required(field.NewPath("data"), "")), false},
		"the account may not create it":  {forbidden("User cannot create"), false},
		"the words are not the server's": {errors.New("dial: address already allocated"), false},
	} {
		require.Equal(t, c.want, acceptedOnceOldIsGone(&desiredObject{live: service("30000"), desired: service("30000")}, c.err), why)
	}
	taken := invalid(field.Invalid(field.NewPath("nodePort"), 30001, "provided port is already allocated"))
	require.False(t, acceptedOnceOldIsGone(&desiredObject{live: service("30000"), desired: service("30001")}, taken), "another Service has the port")
}

func TestBuiltInHealth(t *testing.T) {
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, status: {startTime: '2020-01-01T00:00:00Z', %s}}"
	for why, c := range map[string]struct {
		object string
		want   status.Status
	}{
		"an object without a status":      {configMap("a", "1"), status.CurrentStatus},
		"a Deployment that is not rolled": {plainObject("apps/v1", "Deployment", "a"), status.InProgressStatus},
		"a Job that only runs":            {fmt.Sprintf(job, "active: 1"), status.InProgressStatus},
		"a Job that has failed":           {fmt.Sprintf(job, "conditions: [{type: Failed, status: 'True'}]"), status.FailedStatus},
		"a Job that has completed": {
			fmt.Sprintf(job, "completionTime: '2020-01-01T00:01:00Z', conditions: [{type: Complete, status: 'True'}]"), status.CurrentStatus,
		},
		"a status that cannot be read": {fmt.Sprintf(job, "conditions: odd"), status.UnknownStatus},
	} {
		health, _ := builtInHealth(parseObject(t, c.object))
		require.Equal(t, c.want, health, why)
	}
}

func TestACustomHealthCheckCoversAKindOrAGroup(t *testing.T) {
	checked := []schema.GroupKind{{Group: "apps", Kind: "Deployment"}, {Group: "example.com"}}
	for kind, want := range map[string]bool{"Deployment.apps": true, "StatefulSet.apps": false, "Widget.example.com": true, "Pod": false} {
		require.Equal(t, want, hasCustomHealth(checked, schema.ParseGroupKind(kind)), kind)
	}
}

func TestAccountProblem(t *testing.T) {
	notFound := apierrors.NewNotFound(schema.GroupResource{}, "a")
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New("no"))
	for why, c := range map[string]struct {
		err      error
		deleting bool
		reason   string
	}{
		"the account exists":                  {},
		"it is missing":                       {err: notFound, reason: v1alpha1.ServiceAccountNotFoundReason},
		"it is missing during a deletion":     {err: notFound, deleting: true, reason: v1alpha1.DeletionSAMissingReason},
		"the hub may not read it":             {err: forbidden, reason: v1alpha1.ApplyFailedReason},
		"it may have gone with its namespace": {err: forbidden, deleting: true, reason: v1alpha1.DeletionSAMissingReason},
		"a failed request proves nothing":     {err: context.DeadlineExceeded, deleting: true, reason: "NoProblem"},
	} {
		require.Equal(t, c.reason, reasonOf(accountProblem(client.ObjectKey{Name: "deployer"}, c.deleting, c.err)), why)
	}
}

func TestPollDoublesItsPausesAndChecksOnceMoreAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var times []int64
		notYet := func() (bool, error) {
			times = append(times, time.Since(start).Milliseconds())
			return false, nil
		}
		done, err := poll(t.Context(), start.Add(8*time.Second), notYet)
		require.NoError(t, err, "the deadline is a result")
		require.False(t, done)
		require.Equal(t, []int64{0, 100, 300, 700, 1500, 3100, 5100, 7100, 8000}, times)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = poll(ctx, time.Now().Add(time.Hour), notYet)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
