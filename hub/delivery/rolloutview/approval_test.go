package rolloutview

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

const (
	approve  = v1alpha1.ActionApprove
	reject   = v1alpha1.ActionReject
	expedite = v1alpha1.ActionExpedite
	retry    = v1alpha1.ActionRetry
)

// requireSelects checks the ids that a request selects. want is empty if the request is refused.
func requireSelects(t *testing.T, v View, request Request, want string) {
	t.Helper()
	targets, err := v.Select(request)
	require.Equal(t, want == "", err != nil, "the error is %v", err)
	var ids []string
	for _, target := range targets {
		ids = append(ids, target.ID)
	}
	require.Equal(t, want, strings.Join(ids, " "))
}

func TestWhichRevisionsARequestCovers(t *testing.T) {
	for why, c := range map[string]struct {
		request Request
		want    string
	}{
		"without a prefix, the awaited revision":   {Request{approve, "prod", ""}, "aa2"},
		"a later revision can be approved early":   {Request{approve, "prod", "BB"}, "bb3"},
		"an ambiguous prefix approves nothing":     {Request{approve, "prod", "aa"}, ""},
		"a revision has to have been seen":         {Request{approve, "prod", "ff"}, ""},
		"the wave has to require approval at all":  {Request{approve, "staging", "bb"}, ""},
		"a digest is found by its digits":          {Request{approve, "prod", "dd"}, "sha256:dd5"},
		"and with its algorithm":                   {Request{approve, "prod", "sha256:dd"}, "sha256:dd5"},
		"an algorithm alone names nothing":         {Request{reject, "", "sha256:"}, ""},
		"a withdrawn revision is not approved":     {Request{approve, "prod", "cc"}, ""},
		"nor is it expedited":                      {Request{expedite, "", "cc"}, ""},
		"it can be retried":                        {Request{retry, "", "cc"}, "cc4"},
		"no other revision can":                    {Request{retry, "", "bb"}, ""},
		"a rejection is for the latest by default": {Request{reject, "", ""}, "bb3"},
		"a completed revision can be rejected":     {Request{reject, "", "aa1"}, "aa1"},
	} {
		t.Run(why, func(t *testing.T) {
			eachKind(t, "aa1=Completed aa2 cc4=Undone sha256:dd5 bb3", "aa1", "aa2", func(t *testing.T, v View) {
				t.Helper()
				requireSelects(t, v, c.request, c.want)
			})
		})
	}
}

func TestOfSeveralTipsAtMostOneIsTaken(t *testing.T) {
	for why, c := range map[string]struct {
		first, second string
		action        v1alpha1.ApprovalAction
		want          string
	}{
		"the only tip that is on its way":         {"a=Completed", "b", reject, "b"},
		"two tips on their way are ambiguous":     {"a", "b", reject, ""},
		"so are two tips that have arrived":       {"a=Completed", "b=Completed", reject, ""},
		"a retry is for the only withdrawn tip":   {"a=Rejected", "b", retry, "a"},
		"two refs at one commit need one record":  {"a", "a", expedite, "a"},
		"a withdrawal on either ref is respected": {"a", "a=Undone", expedite, ""},
	} {
		t.Run(why, func(t *testing.T) {
			w := &v1alpha1.Wavefront{}
			w.Status.Refs = []v1alpha1.RefStatus{refWith("https://h/a", c.first), refWith("https://h/a", c.second)}
			requireSelects(t, OfWavefront(w), Request{Action: c.action}, c.want)
		})
	}
}

func TestTheLatestRevisionIsNotTakenFromAnOutdatedStatus(t *testing.T) {
	w := &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
	w.Status.Refs = []v1alpha1.RefStatus{refWith("https://h/a", "a")}
	requireSelects(t, OfWavefront(w), Request{Action: reject}, "")
	requireSelects(t, OfWavefront(w), Request{Action: reject, Prefix: "a"}, "a")
}

func TestOnlyRejectionsAndRetriesGetANewNameEachTime(t *testing.T) {
	names := map[string]bool{}
	eachKind(t, "a", "a", "", func(t *testing.T, v View) {
		t.Helper()
		target := Target{Revision: Revision{ID: "a"}, URL: v.Tracks[0].URL}
		for _, request := range []Request{{Action: approve, Wave: "prod"}, {Action: approve, Wave: "expedite"}, {Action: expedite}} {
			approval := v.NewApproval(request, target, "alice")
			require.Equal(t, v.Namespace, approval.GetNamespace())
			require.Equal(t, approval.GetName(), v.NewApproval(request, target, "bob").GetName())
			require.NotContains(t, names, approval.GetName())
			names[approval.GetName()] = true
		}
		for _, action := range []v1alpha1.ApprovalAction{reject, retry} {
			approval := v.NewApproval(Request{Action: action}, target, "alice")
			require.Empty(t, approval.GetName())
			require.NotEmpty(t, approval.GetGenerateName())
		}
	})
}

func TestAnApprovalHasTheNameThatVersion1GaveIt(t *testing.T) {
	target := Target{Revision: Revision{ID: "64213fbeae3bc6b635bca5f9d6c510e39085d155"}, URL: "http://sources.test/fleet.git"}
	approval := View{Kind: v1alpha1.WavefrontKind, Name: "apps"}.NewApproval(Request{Action: approve, Wave: "prod"}, target, "alice")
	require.Equal(t, "apps-prod-64213fb-4dbdeb4b", approval.GetName())
}
