package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	"sigs.k8s.io/yaml"
)

var start = time.Date(2026, 3, 1, 5, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

// testRepo is a repository whose commits a test writes by hand. The first commit is at minute 0, and each further one ten
// minutes later.
type testRepo struct {
	Checker
	t       *testing.T
	commits []string
	// listed has the entries that tideway history is taken to list at the tip, newest first.
	listed []listedCommit
}

func newTestRepo(t *testing.T) *testRepo {
	t.Helper()
	r := &testRepo{Checker: Checker{Dir: t.TempDir()}, t: t}
	_, err := r.git(t.Context(), "", "init", "--bare", "--initial-branch=main")
	require.NoError(t, err)
	r.List = func(string) string { return page(r.listed...) }
	return r
}

func page(entries ...listedCommit) string {
	text, _ := json.Marshal(map[string][]listedCommit{"items": entries})
	return string(text)
}

// commit writes files, given as pairs of path and text. The empty text removes a file.
func (r *testRepo) commit(message string, pairs ...string) string {
	r.t.Helper()
	var stream strings.Builder
	fmt.Fprintf(&stream, "commit refs/heads/main\nmark :1\ncommitter alice <alice@example.com> %d +0000\ndata %d\n%s\n",
		minute(10*len(r.commits)).Unix(), len(message), message)
	if len(r.commits) > 0 {
		fmt.Fprintln(&stream, "from", r.commits[len(r.commits)-1])
	}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] == "" {
			fmt.Fprintln(&stream, "D", pair[0])
		} else {
			fmt.Fprintf(&stream, "M 644 inline %s\ndata %d\n%s\n", pair[0], len(pair[1]), pair[1])
		}
	}
	id, err := r.git(r.t.Context(), stream.String()+"\nget-mark :1\n", "fast-import", "--quiet")
	require.NoError(r.t, err)
	id = strings.TrimSpace(id)
	r.commits = append(r.commits, id)
	if strings.Contains(message, "Tideway-Cluster") {
		r.listed = append([]listedCommit{{Commit: id, Author: "alice"}}, r.listed...)
	}
	return id
}

func byHub(cluster, origin string, trailers ...string) string {
	return fmt.Sprintf("A change\n\nTideway-Cluster: %s\nTideway-Origin: %s\n%s", cluster, origin, strings.Join(trailers, "\n"))
}

func labelled(value string) string {
	return "metadata:\n  labels:\n    life: life-1\n    value: " + value + "\n"
}

// requireBroken requires err to name one promise and no other, or to be nil if want is empty.
func requireBroken(t *testing.T, want Promise, err error) {
	t.Helper()
	if want == "" {
		require.NoError(t, err)
		return
	}
	require.ErrorIs(t, err, want)
	for _, other := range []Promise{Converges, KeepsSecrets, KeepsCredentials, KeepsChanges, ClosesGaps, NeverSamples, IgnoresMerges, KeepsObjects} {
		assert.Equal(t, other == want, errors.Is(err, other), "%v", err)
	}
}

func TestAStateIsInTheHistoryOrExcused(t *testing.T) {
	const object = "east/open/roles/admin"
	const gap, earlierGap = "Tideway-Gap: 2026-03-01T05:14:00Z/2026-03-01T05:16:00Z HubStopped", "Tideway-Gap: 2026-03-01T05:11:00Z/2026-03-01T05:14:57Z HubStopped"
	event := byHub("east", "event")
	for name, tc := range map[string]struct {
		// The third commit, at minute 20, has this message, and writes value into file.
		message, file, value string
		writtenAt            int
		watched              bool
		gaps                 []Gap
		want                 Promise
	}{
		"it is committed":                  {message: event, value: "brief"},
		"it is in an encrypted file":       {message: event, file: object + ".sops", value: "brief"},
		"it is lost":                       {message: event, want: KeepsChanges},
		"only a longer value is committed": {message: event, value: "briefer", want: KeepsChanges},
		"another object has the value":     {message: event, file: object + "-2", value: "brief", want: KeepsChanges},
		"a trailer names its gap":          {message: byHub("east", "snapshot", gap)},
		"the gap has ended before it":      {message: byHub("east", "snapshot", earlierGap), want: KeepsChanges},
		"the gap is another cluster's":     {message: byHub("west", "snapshot", gap), want: KeepsChanges},
		"a snapshot is no excuse":          {message: byHub("east", "snapshot"), want: KeepsChanges},
		"the status has its gap":           {message: event, gaps: []Gap{{"east", minute(15).Add(time.Second), minute(16)}}},
		"a gap still lasts":                {message: event, value: "brief", gaps: []Gap{{Cluster: "east", From: minute(14)}}, want: ClosesGaps},
		"the gap begins too late":          {message: event, gaps: []Gap{{"east", minute(15).Add(3 * time.Second), minute(16)}}, want: KeepsChanges},
		"it is coalesced":                  {message: byHub("east", "coalesced")},
		"it is older than the coalesced":   {message: byHub("east", "coalesced"), writtenAt: 5, want: KeepsChanges},
		"it is sampled":                    {message: byHub("east", "sampled"), value: "brief", want: NeverSamples},
		"it was watched, and is committed": {message: byHub("east", "event", gap), value: "brief", watched: true},
		"it was watched, and is in a gap":  {message: byHub("east", "snapshot", gap), watched: true, want: KeepsChanges},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestRepo(t)
			r.commit(event, object+".yaml", labelled("first"))
			r.commit(event, object+".yaml", labelled("second"))
			r.commit(tc.message, cmp.Or(tc.file, object)+".yaml", labelled(cmp.Or(tc.value, "last")))
			state := State{Object: object, Value: "brief", At: minute(cmp.Or(tc.writtenAt, 15)), Watched: tc.watched}
			requireBroken(t, tc.want, r.History(t.Context(), WorkloadRecord{States: []State{state}, Gaps: tc.gaps}))
		})
	}
}

func TestNeitherAnOpenGapNorASampleExcusesAState(t *testing.T) {
	const object = "east/open/roles/admin"
	r := newTestRepo(t)
	r.commit(byHub("east", "event"), object+".yaml", labelled("first"))
	r.commit(byHub("east", "sampled"), object+".yaml", labelled("last"))
	record := WorkloadRecord{States: []State{{Object: object, Value: "brief", At: minute(5)}}, Gaps: []Gap{{Cluster: "east", From: minute(4)}}}
	require.ErrorIs(t, r.History(t.Context(), record), KeepsChanges)
}

func TestWhatACommitMayHoldAndRemove(t *testing.T) {
	const plain, encrypted = "east/open/configmaps/db.yaml", "east/open/configmaps/db.sops.yaml"
	event := byHub("east", "event")
	for name, tc := range map[string]struct {
		message string
		files   []string
		ended   map[string]time.Time
		want    Promise
	}{
		"a credential in a file":      {event, []string{plain, "url: postgres://shop:" + Credential + "@db"}, nil, KeepsCredentials},
		"a credential in a message":   {Credential + event, []string{plain, labelled("second")}, nil, KeepsCredentials},
		"a Secret's value":            {event, []string{plain, Secret}, nil, KeepsSecrets},
		"a move to an encrypted file": {event, []string{plain, "", encrypted, labelled("ENC")}, nil, ""},
		"a delete":                    {event, []string{plain, ""}, map[string]time.Time{"life-1": minute(5)}, ""},
		"a delete before its time":    {event, []string{plain, ""}, map[string]time.Time{"life-1": minute(15)}, KeepsObjects},
		"a delete that never was":     {event, []string{plain, "", "east/open/configmaps/other.yaml", labelled("first")}, nil, KeepsObjects},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestRepo(t)
			r.commit(event, plain, labelled("first"))
			r.commit(tc.message, tc.files...)
			requireBroken(t, tc.want, r.History(t.Context(), WorkloadRecord{Ended: tc.ended}))
		})
	}
}

func TestAMergeChangesNothingInTheList(t *testing.T) {
	for name, tc := range map[string]struct {
		// list returns the entries after the merge, given the right ones.
		list func(right []listedCommit, merge string) []listedCommit
		want Promise
	}{
		"the list is the same":    {func(right []listedCommit, _ string) []listedCommit { return right }, ""},
		"the merged edit is gone": {func(right []listedCommit, _ string) []listedCommit { return right[1:] }, IgnoresMerges},
		"the command fails":       {func([]listedCommit, string) []listedCommit { return nil }, IgnoresMerges},
		"the merge is listed": {func(right []listedCommit, merge string) []listedCommit {
			return append([]listedCommit{{Commit: merge, Author: "bob"}}, right...)
		}, IgnoresMerges},
		"the edit has another author": {func(right []listedCommit, _ string) []listedCommit {
			return []listedCommit{{Commit: right[0].Commit, Author: "bob"}, right[1]}
		}, IgnoresMerges},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestRepo(t)
			r.commit(byHub("east", "event"), "east/a.yaml", labelled("first"))
			merge := Merge{Before: r.commit(byHub("east", "event"), "east/a.yaml", labelled("second"))}
			merge.After = r.commit("Merge", "note.txt", "note")
			tip := r.commit("By hand", "later.txt", "note")
			// The fault may show right after the merge, or only once further commits have followed.
			for _, faulty := range []string{merge.After, tip} {
				r.List = func(commit string) string {
					if commit == faulty {
						return page(tc.list(r.listed, merge.After)...)
					}
					return page(r.listed...)
				}
				requireBroken(t, tc.want, r.History(t.Context(), WorkloadRecord{Merges: []Merge{merge}}))
			}
		})
	}
}

func TestTheFormOfAnObjectWithACredential(t *testing.T) {
	const plain, encrypted = "east/open/configmaps/db.yaml", "east/open/configmaps/db.sops.yaml"
	const url, mark = "postgres://shop:" + Credential + "@db", ", tideway.dev/withheld: 'true'"
	configMap := func(labels, value, url string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: open, name: db, labels: {life: life-1%s}}, "+
			"data: {value: %q, url: %q}}", labels, value, url)
	}
	// This stands in for sops, so that the test needs only git.
	sops := filepath.Join(t.TempDir(), "sops")
	require.NoError(t, os.WriteFile(sops, []byte("#!/bin/sh\nsed 's|ENC-URL|"+url+"|; s|ENC-VALUE|one|'\n"), 0o700)) //nolint:gosec // It is a program.

	withKey, withoutKey := Mirror{Encrypts: true}, Mirror{Withheld: 1, Complete: "False/CredentialsWithheld"}
	for name, tc := range map[string]struct {
		mirror  Mirror
		liveURL string
		files   []string
		want    Promise
	}{
		"encrypted":                    {withKey, url, []string{encrypted, configMap("", "one", "ENC-URL")}, ""},
		"encrypted too widely":         {withKey, url, []string{encrypted, configMap("", "ENC-VALUE", "ENC-URL")}, Converges},
		"its plain file is left":       {withKey, url, []string{encrypted, configMap("", "one", "ENC-URL"), plain, configMap("", "old", "")}, Converges},
		"withheld despite a key":       {withKey, url, []string{plain, configMap(mark, "one", placeholder)}, Converges},
		"moved back":                   {withKey, "none", []string{plain, configMap("", "one", "none")}, ""},
		"not moved back":               {withKey, "none", []string{encrypted, configMap("", "one", "none")}, Converges},
		"withheld":                     {withoutKey, url, []string{plain, configMap(mark, "one", placeholder)}, ""},
		"withheld without the label":   {withoutKey, url, []string{plain, configMap("", "one", placeholder)}, Converges},
		"withheld too widely":          {withoutKey, url, []string{plain, configMap(mark, placeholder, placeholder)}, Converges},
		"withheld and out of date":     {withoutKey, url, []string{plain, configMap(mark, "old", placeholder)}, Converges},
		"withheld but not counted":     {Mirror{Complete: withoutKey.Complete}, url, []string{plain, configMap(mark, "one", placeholder)}, Converges},
		"withheld but Complete":        {Mirror{Withheld: 1, Complete: "True/Succeeded"}, url, []string{plain, configMap(mark, "one", placeholder)}, Converges},
		"withheld, and a CRD is gone":  {Mirror{Withheld: 1, Complete: "False/UnresolvedResources"}, url, []string{plain, configMap(mark, "one", placeholder)}, ""},
		"the label outlives its cause": {Mirror{}, "none", []string{plain, configMap(mark, "one", "none")}, Converges},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestRepo(t)
			r.Sops = sops
			r.commit(byHub("east", "event"), tc.files...)
			live := &unstructured.Unstructured{}
			require.NoError(t, yaml.Unmarshal([]byte(configMap("", "one", tc.liveURL)), live))
			m := tc.mirror
			m.Folder, m.Namespaces, m.Followed = "east", []string{"open"}, 1
			m.Resources = []schema.GroupVersionResource{{Version: "v1", Resource: "configmaps"}}
			m.Cluster = fake.NewSimpleDynamicClient(runtime.NewScheme(), live)
			requireBroken(t, tc.want, r.Tip(t.Context(), m))
		})
	}
}
