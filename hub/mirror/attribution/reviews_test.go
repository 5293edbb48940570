package attribution

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/spoke"
)

var (
	widgets = schema.GroupResource{Group: "example.com", Resource: "widgets"}
	vaults  = schema.GroupResource{Group: "example.com", Resource: "vaults"}
)

func newAdmissionRoute() *AuditRoute {
	provider := &v1alpha1.ClusterProvider{}
	provider.Spec.Attribution = v1alpha1.Attribution{Enabled: true, Source: v1alpha1.AttributionAdmission}
	return NewAuditRoutes(grace, true, func(string) {}, vaults).Of(provider)
}

// review describes a review for the widget "a". arrives is in milliseconds after the hub sees the change.
type review struct {
	user      string
	operation admissionv1.Operation
	from      string
	result    admissionapi.Digest
	arrives   int
}

func (r review) batch() admissionapi.Batch {
	if r.user == "" {
		return admissionapi.Batch{Lost: true}
	}
	return admissionapi.Batch{Reviews: []admissionapi.Review{{
		Group: widgets.Group, Resource: widgets.Resource, Name: "a", UID: "u",
		Operation: r.operation, From: r.from, Result: r.result, Username: r.user,
	}}}
}

func TestOnlyTheReviewThatFitsNamesAnAuthor(t *testing.T) {
	const (
		create, update, remove = admissionv1.Create, admissionv1.Update, admissionv1.Delete
		hour                   = 3_600_000
	)
	var (
		stored    = admissionapi.Digest{APIVersion: "v2", Content: "new", Metadata: "m", Replicas: "3"}
		refused   = admissionapi.Digest{APIVersion: "v2", Content: "other", Metadata: "m"}
		converted = admissionapi.Digest{APIVersion: "v1", Content: "other", Metadata: "m"}
		unrelated = admissionapi.Digest{APIVersion: "v1", Content: "other", Metadata: "n"}
		toThree   = admissionapi.Digest{Replicas: "3"}
		none      admissionapi.Digest
	)
	for why, c := range map[string]struct {
		operation spoke.WatchOperation
		held      bool
		reviews   []review
		want      string
	}{
		"a create":                          {spoke.Create, false, []review{{"alice", create, "", none, -5}}, "alice"},
		"an update":                         {spoke.Update, false, []review{{"alice", update, "6", stored, -5}}, "alice"},
		"the review comes through an agent": {spoke.Update, false, []review{{"alice", update, "6", stored, 2000}}, "alice"},
		"the review comes too late":         {spoke.Update, false, []review{{"alice", update, "6", stored, 3500}}, ""},
		"a refused update comes first": {
			spoke.Update, false, []review{{"bob", update, "6", refused, -50}, {"alice", update, "6", stored, -5}}, "alice",
		},
		"only a refused update is known": {spoke.Update, false, []review{{"bob", update, "6", refused, -5}}, ""},
		"an update has met a conflict":   {spoke.Update, false, []review{{"bob", update, "5", stored, -5}}, ""},
		"a request is retried": {
			spoke.Update, false, []review{{"alice", update, "5", stored, -9}, {"alice", update, "6", stored, -7}, {"alice", update, "6", stored, -5}}, "alice",
		},
		"two people send the same update": {
			spoke.Update, false, []review{{"bob", update, "6", stored, -5}, {"alice", update, "6", stored, 100}}, "",
		},
		"another API version":                     {spoke.Update, false, []review{{"alice", update, "6", converted, -5}}, "alice"},
		"another update in another API version":   {spoke.Update, false, []review{{"bob", update, "6", unrelated, -5}}, ""},
		"a scale":                                 {spoke.Update, false, []review{{"alice", update, "6", toThree, -5}}, "alice"},
		"a scale to another number":               {spoke.Update, false, []review{{"bob", update, "6", admissionapi.Digest{Replicas: "4"}, -5}}, ""},
		"a delete":                                {spoke.Delete, false, []review{{"alice", remove, "6", none, -5}}, "alice"},
		"a refused delete of an earlier version":  {spoke.Delete, false, []review{{"bob", remove, "5", none, -50}, {"alice", remove, "6", none, -5}}, "alice"},
		"a refused delete overtakes the real one": {spoke.Delete, false, []review{{"bob", remove, "6", none, -50}, {"alice", remove, "6", none, 2500}}, ""},
		"only an old refused delete is known":     {spoke.Delete, false, []review{{"bob", remove, "6", none, -20_000}}, ""},
		"a review is known to be lost":            {spoke.Delete, false, []review{{"bob", remove, "6", none, -50}, {arrives: -5}}, ""},
		"a refused delete is no update":           {spoke.Update, false, []review{{"bob", remove, "6", none, -5}}, ""},
		"the end of a held delete":                {spoke.Delete, true, []review{{"alice", remove, "6", none, -hour - 5}}, "alice"},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				route := newAdmissionRoute()
				seen := time.Now().Add(2 * time.Hour)
				for _, r := range c.reviews {
					arrival := time.Until(seen) + time.Duration(r.arrives)*time.Millisecond
					defer time.AfterFunc(arrival, func() { route.RecordReviews(r.batch(), ExtraKeys{}) }).Stop()
				}
				time.Sleep(time.Until(seen))
				transition := &spoke.Transition{From: "6", Digest: stored, DeletedFrom: "6", DeletionSeen: seen}
				if c.held {
					transition.From, transition.DeletionSeen = "8", seen.Add(-time.Hour)
				}
				object := &spoke.Object{Name: "a", UID: "u", ResourceVersion: "9", Transition: transition}
				require.Equal(t, c.want, await(route.Ask(widgets, c.operation, object, ExtraKeys{})).Username)
			})
		})
	}
}

func TestOnlyMissingReviewsCountAgainstTheWebhook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		route := newAdmissionRoute()
		version := 0
		change := func(resource schema.GroupResource, sameManifest bool) time.Duration {
			start := time.Now()
			for range silentAfter {
				version++
				object := &spoke.Object{Name: "a", ResourceVersion: fmt.Sprint(version), Transition: &spoke.Transition{SameManifest: sameManifest}}
				require.Equal(t, Unresolved, await(route.Ask(resource, spoke.Update, object, ExtraKeys{})))
			}
			return time.Since(start)
		}
		for _, resource := range []schema.GroupResource{
			vaults, {Resource: "secrets"}, {Resource: "pods"}, {Group: "admissionregistration.k8s.io", Resource: "validatingadmissionpolicies"},
		} {
			require.Zero(t, change(resource, false), "nothing waits for a review of %s", resource)
		}
		change(widgets, true)
		require.Equal(t, Awaiting, route.State())

		change(widgets, false)
		require.Equal(t, Silent, route.State())
		route.RecordReviews(admissionapi.Batch{}, ExtraKeys{})
		require.Equal(t, Receiving, route.State())
		require.Equal(t, []string{"widgets.example.com"}, route.Unreviewed())
		route.RecordReviews(review{user: "alice", operation: admissionv1.Create}.batch(), ExtraKeys{})
		require.Empty(t, route.Unreviewed())
	})
}
