package attribution

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke"
)

const grace = 3 * time.Second

var things = schema.GroupResource{Resource: "things"}

func newRoute() *AuditRoute { return NewAuditRoutes(grace, true, func(string) {}).Get("east") }

// request describes an audit event for the object "a". began and arrives are in milliseconds after the hub sees the change.
type request struct {
	user, verb     string
	began, arrives int
	// more is JSON with further fields of the event, which override the default fields.
	more string
}

const version7 = `"responseObject": {"metadata": {"name": "a", "uid": "u", "resourceVersion": "7"}}`

func (r request) batch(seen time.Time) []byte {
	at := func(ms int) string {
		return seen.Add(time.Duration(ms) * time.Millisecond).UTC().Format("2006-01-02T15:04:05.000000Z")
	}
	return fmt.Appendf(nil, `{"apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": [{%s}]}`, strings.TrimSuffix(fmt.Sprintf(
		`"stage": "ResponseComplete", "requestURI": "/a", "verb": %q, "user": {"username": %q}, "responseStatus": {"code": 200},
		"objectRef": {"resource": "things", "name": "a"}, "requestReceivedTimestamp": %q, "stageTimestamp": %q, %s`,
		r.verb, r.user, at(r.began), at(r.began+10), r.more), ", "))
}

func TestOnlyTheOneWhoHasMadeAChangeIsNamed(t *testing.T) {
	const (
		gone   = `"responseObject": {"apiVersion": "v1", "kind": "Status", "details": {"uid": "u"}}`
		marked = `"responseObject": {"metadata": {"uid": "u", "deletionTimestamp": "2000-01-01T01:00:00Z"}}`
		hour   = 3_600_000
	)
	for why, c := range map[string]struct {
		deleted, held bool
		requests      []request
		want          string
	}{
		"the event comes first":    {requests: []request{{"alice", "patch", -20, -1, version7}}, want: "alice"},
		"the change comes first":   {requests: []request{{"alice", "patch", -5, 2000, version7}}, want: "alice"},
		"the event comes too late": {requests: []request{{"alice", "patch", -5, 3500, version7}}},
		"a batch comes twice":      {requests: []request{{"alice", "patch", -5, 100, ""}, {"alice", "patch", -5, 200, ""}}, want: "alice"},
		"a repetition overtakes the write": {
			requests: []request{{"bob", "patch", 50, 100, version7}, {"alice", "patch", -5, 500, version7}}, want: "alice",
		},
		"the write is lost, and repeated later": {requests: []request{{"bob", "patch", 1500, 1600, version7}}},
		"the write is lost, and an update repeats its version": {
			requests: []request{{"bob", "update", 50, 100, version7 + `, "requestObject": {"metadata": {"resourceVersion": "7"}}`}},
		},
		"the write is lost, and a patch repeats it at once":     {requests: []request{{"bob", "patch", 5, 100, version7}}},
		"the write is lost, and a patch without a body follows": {requests: []request{{"bob", "patch", 5, 100, ""}}},
		"the write is lost, and another tool's patch overlaps": {
			requests: []request{{"bob", "patch", -5, 100, version7 + `, "requestURI": "/a?fieldManager=kubectl-label"`}},
		},
		"the patch is by the tool that has written": {
			requests: []request{{"alice", "patch", -5, 100, version7 + `, "userAgent": "helm/4.0.0"`}}, want: "alice",
		},
		"a delete whose options are not logged": {deleted: true, requests: []request{{"bob", "delete", -5, 100, `"level": "Metadata"`}}},
		"a Secret's delete follows a dry run": {
			deleted: true, want: "alice",
			requests: []request{
				{"bob", "delete", -50, 100, `"level": "Request", "requestObject": {"dryRun": ["All"]}`},
				{"alice", "delete", -5, 100, `"level": "Request"`},
			},
		},
		"two patches overlap": {requests: []request{{"alice", "patch", -5, 100, version7}, {"bob", "patch", -4, 100, version7}}},
		"another version":     {requests: []request{{"bob", "patch", -5, 100, strings.Replace(version7, "7", "6", 1)}}},
		"another object":      {requests: []request{{"bob", "patch", -5, 100, strings.Replace(version7, `"u"`, `"v"`, 1)}}},
		"a field poses as the metadata": {
			requests: []request{{"bob", "patch", -5, 100, `"responseObject": {"metadata": {"uid": "u", "resourceVersion": "6"}, "Metadata": {"resourceVersion": "7"}}`}},
		},
		"a failure": {requests: []request{{"bob", "patch", -5, 100, `"responseStatus": {"code": 409}`}}},
		"a dry run": {requests: []request{{"bob", "patch", -5, 100, version7 + `, "requestURI": "/a?dryRun=All"`}}},
		"a dry run of a delete": {
			deleted: true, requests: []request{{"bob", "delete", -5, 100, gone + `, "requestObject": {"dryRun": ["All"]}`}},
		},
		"a delete":                    {deleted: true, requests: []request{{"alice", "delete", -5, 100, gone}}, want: "alice"},
		"no body, and one fits":       {requests: []request{{"bob", "patch", -9000, -8000, ""}, {"alice", "patch", -5, 100, ""}}, want: "alice"},
		"no body, and the watch lags": {requests: []request{{"alice", "patch", -2500, -2000, ""}}, want: "alice"},
		"no body, and long ago":       {requests: []request{{"alice", "patch", -3500, -3000, ""}}},
		"no body, and two fit":        {requests: []request{{"alice", "patch", -5, 100, ""}, {"bob", "patch", 700, 1200, ""}}},
		"no body, and the wrong verb": {requests: []request{{"bob", "delete", -5, 100, ""}}},
		"a held delete": {
			deleted: true, held: true, want: "alice",
			requests: []request{{"alice", "delete", -hour, -hour + 100, marked}, {"controller", "delete", -5, 100, gone}},
		},
		"a held delete whose first request is lost": {deleted: true, held: true, requests: []request{{"controller", "delete", -5, 100, marked}}},
		"a held delete without a body": {
			deleted: true, held: true, want: "alice",
			requests: []request{{"alice", "delete", -hour, -hour + 100, ""}, {"controller", "delete", -5, 100, ""}},
		},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				route := newRoute()
				seen := time.Now().Add(2 * time.Hour)
				for _, r := range c.requests {
					writes, err := Decode(r.batch(seen), nil)
					require.NoError(t, err)
					defer time.AfterFunc(time.Until(seen)+time.Duration(r.arrives)*time.Millisecond, func() { route.Record(writes) }).Stop()
				}
				time.Sleep(time.Until(seen))
				object := &spoke.Object{Name: "a", UID: "u", ResourceVersion: "7", Transition: &spoke.Transition{Managers: []string{"helm"}}}
				operation := spoke.Update
				if c.deleted {
					operation = spoke.Delete
				}
				if c.held {
					object.DeletionRequestedAt = seen.Add(-time.Hour)
				}
				require.Equal(t, c.want, await(route.Ask(things, operation, object, ExtraKeys{})).Username)
			})
		})
	}
}

// await polls a query, as a mirror does, until it has an answer.
func await(query AuthorQuery) Author {
	for {
		if author, ok := query.Answer(false); ok {
			return author
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func TestAPatchCountsOnceTheAPIServersClockIsKnownToBeAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lead = 300
		route := newRoute()
		change := func(verb, version, more string) string {
			time.Sleep(time.Second)
			body := strings.Replace(version7, "7", version, 1) + more
			writes, err := Decode(request{user: "alice", verb: verb, began: lead, more: body}.batch(time.Now()), nil)
			require.NoError(t, err)
			route.Record(writes)
			return await(route.Ask(things, spoke.Update, &spoke.Object{Name: "a", UID: "u", ResourceVersion: version}, ExtraKeys{})).Username
		}
		require.Empty(t, change("patch", "1", ""))
		require.Equal(t, "alice", change("update", "2", `, "requestObject": {"metadata": {"resourceVersion": "1"}}`))
		require.Equal(t, "alice", change("patch", "3", ""))
		route.RecordLoss()
		require.Empty(t, change("patch", "4", ""))
	})
}

func TestAWriteThatFitsTwoChangesNamesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		route := newRoute()
		writes, err := Decode(request{user: "alice", verb: "patch"}.batch(time.Now()), nil)
		require.NoError(t, err)
		route.Record(writes)
		first := route.Ask(things, spoke.Update, &spoke.Object{Name: "a", ResourceVersion: "7"}, ExtraKeys{})
		second := route.Ask(things, spoke.Update, &spoke.Object{Name: "a", ResourceVersion: "8"}, ExtraKeys{})
		require.Equal(t, []Author{Unresolved, Unresolved}, []Author{await(first), await(second)})
	})
}

func TestTheBeginningAndTheEndOfAHeldDeleteHaveOneAuthor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		route := newRoute()
		writes, err := Decode(request{user: "alice", verb: "delete"}.batch(time.Now()), nil)
		require.NoError(t, err)
		route.Record(writes)
		begins := route.Ask(things, spoke.Delete, &spoke.Object{Name: "a", ResourceVersion: "7", DeletionRequestedAt: time.Now()}, ExtraKeys{})
		ends := route.Ask(things, spoke.Delete, &spoke.Object{Name: "a", ResourceVersion: "8", DeletionRequestedAt: time.Now()}, ExtraKeys{})
		require.Equal(t, []string{"alice", "alice"}, []string{await(begins).Username, await(ends).Username})
	})
}

func TestChangesDoNotWaitForASilentRouteUntilABatchArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		route := newRoute()
		version := 0
		wait := func() time.Duration {
			start := time.Now()
			version++
			await(route.Ask(things, spoke.Update, &spoke.Object{Name: "a", ResourceVersion: fmt.Sprint(version)}, ExtraKeys{}))
			return time.Since(start)
		}
		require.Equal(t, []time.Duration{grace, grace, grace, 0}, []time.Duration{wait(), wait(), wait(), wait()})
		require.Equal(t, Silent, route.State())
		route.Record(nil)
		require.Equal(t, grace, wait())
	})
}

func TestARouteForgetsWritesThatAreTooManyOrTooOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		route := newRoute()
		for i := range 2 * maxWrites {
			route.Record([]AuditedWrite{{objectAddress: objectAddress{name: fmt.Sprint(i)}}})
		}
		require.Len(t, route.writes.byKey, maxWrites)
		time.Sleep(grace + writeAge + time.Second)
		route.expire()
		require.Empty(t, route.writes.byKey)
	})
}

func TestAnAuthorsNameAndAddress(t *testing.T) {
	extra := map[string]string{"name": "Alice A", "email": "alice@example.com", "bad": "a> <b@c"}
	for why, c := range map[string]struct {
		user requestUser
		keys ExtraKeys
		want string
	}{
		"the extras name a person": {requestUser{name: "1234", extra: extra}, ExtraKeys{"name", "email"}, "Alice A <alice@example.com>"},
		"an unsafe address is replaced": {
			requestUser{name: "oidc:alice", extra: extra}, ExtraKeys{"missing", "bad"}, "oidc:alice <oidc.alice@users.tideway.invalid>",
		},
		"the username is an address": {requestUser{name: "bob@example.com"}, ExtraKeys{}, "bob@example.com <bob@example.com>"},
		"a ServiceAccount has no extras": {
			requestUser{name: "system:serviceaccount:a:b", extra: extra},
			ExtraKeys{"name", "email"},
			"system:serviceaccount:a:b <system.serviceaccount.a.b@users.tideway.invalid>",
		},
	} {
		author := c.user.author(c.keys)
		require.Equal(t, c.want, author.Name+" <"+author.Email+">", why)
	}
}

func FuzzDecode(f *testing.F) {
	for _, r := range []request{
		{verb: "patch", more: version7 + `, "requestObject": [{"op": "add"}]`},
		{verb: "create", more: `"impersonatedUser": {"username": "bob", "extra": {"name": ["B\nb"]}}`},
		{verb: "delete", more: `"responseObject": {"metadata": {"uid": "u", "deletionTimestamp": "2000-01-01T00:00:00Z"}}`},
		{verb: "deletecollection", more: `"responseObject": {"kind": "ThingList", "items": [{"metadata": {"name": "a", "uid": "u"}}]}`},
		{verb: "deletecollection", more: `"requestURI": "/things?labelSelector=a%3Db"`},
	} {
		r.user = "alice"
		f.Add(r.batch(time.Unix(0, 0)))
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		writes, err := Decode(batch, []ExtraKeys{{Name: "name"}})
		if err != nil {
			require.True(t, slices.Contains([]error{errMalformed, ErrTooManyEvents}, err), "an error quotes nothing: %v", err)
		}
		route := NewAuditRoutes(0, true, func(string) {}).Get("east")
		route.Record(writes)
		for _, write := range writes {
			require.False(t, write.tooLong())
			object := &spoke.Object{Namespace: write.namespace, Name: write.name, UID: write.uid, ResourceVersion: write.resourceVersion}
			author := await(route.Ask(write.GroupResource, write.operation, object, ExtraKeys{Name: "name"}))
			require.NotEmpty(t, author.Name)
			require.Regexp(t, validEmail, author.Email)
		}
	})
}
