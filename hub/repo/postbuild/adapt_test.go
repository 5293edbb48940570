package postbuild

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func configMap(data manifest.Fields) manifest.Fields {
	return manifest.Fields{"apiVersion": "v1", "kind": "ConfigMap", "metadata": manifest.Fields{"name": "a"}, "data": data}
}

// widget returns a custom object whose spec is given in flow style.
func widget(t *testing.T, spec string) manifest.Fields {
	t.Helper()
	fields, err := manifest.Parse([]byte("{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {" + spec + "}}"))
	require.NoError(t, err)
	return fields
}

// applied returns the state of a widget that Flux has applied, and in which a person has then written some keys of the spec.
func applied(t *testing.T, spec string, byHand ...string) State {
	t.Helper()
	record := manifest.Record{Managers: []manifest.Manager{{Name: "kustomize-controller"}}}
	state := State{Fields: widget(t, spec), Facts: manifest.LiveFacts{Manager: "kustomize-controller"}}
	for _, key := range byHand {
		owned := manifest.Fields{"f:spec": manifest.Fields{"f:" + key: manifest.Fields{}}}
		record.Managers = append(record.Managers, manifest.Manager{Name: "kubectl-edit", Fields: owned})
		state.Facts.Manager = "kubectl-edit"
	}
	state.Record = record.String()
	return state
}

func TestAdaptKeepsVariablesAndFindsTheirNewValues(t *testing.T) {
	known := inline("TAG", "1.0", "N", "2", "REPO", "shop", "HOST", "eu.example.com", "EMPTY", "")
	ahead := inline("TAG", "2.0")
	hidden := Variables{Sources: []Source{readable("TAG", "1.0"), {Hidden: true}, readable("N", "2")}}
	for name, tc := range map[string]struct {
		variables, onCluster Variables
		document             string
		before, live         State
		// want is the spec that the document gets. It is "" if the document stays.
		want, defines, blocks string
	}{
		"unchanged":                          {variables: known, document: `a: "web:${TAG}", b: "${N}", c: "${EMPTY}", "${REPO}": x`, live: applied(t, `a: "web:1.0", b: 2, shop: x`)},
		"a hotfix":                           {variables: known, document: `a: "${REPO}/web:${TAG}"`, live: applied(t, `a: "shop/web:1.0.1"`, "a"), defines: "TAG=1.0.1"},
		"a number":                           {variables: known, document: `a: "${N}"`, live: applied(t, `a: 12`, "a"), defines: "N=12"},
		"a value that would change its type": {variables: known, document: `a: "${HOST}"`, live: applied(t, `a: "12"`, "a"), blocks: "/spec/a"},
		"two variables at once":              {variables: known, document: `a: "${REPO}:${TAG}"`, live: applied(t, `a: "x:3"`, "a"), blocks: "/spec/a"},
		"a variable with an operator":        {variables: known, document: `a: "${REPO^^}"`, live: applied(t, `a: X`, "a"), blocks: "/spec/a"},
		"text beside a variable": {
			variables: known, document: `a: "https://${HOST}/v1"`, live: applied(t, `a: "http://eu.example.com/v2"`, "a"), want: `a: "http://${HOST}/v2"`,
		},
		"a short value that the line has twice": {variables: known, document: `a: "n=${N} m=2"`, live: applied(t, `a: "n=3 m=2"`, "a"), defines: "N=3"},
		"a renamed key":                         {variables: known, document: `a: "v${N}"`, live: applied(t, `b: v2`, "b"), want: `b: "v${N}"`},
		"a value in a new item": {
			variables: known, document: `a: ["${HOST}"]`, live: applied(t, `a: ["www.eu.example.com", eu.example.com]`, "a"), want: `a: ["www.${HOST}", "${HOST}"]`,
		},
		"a value under a key with a variable": {variables: known, document: `"${REPO}": x`, live: applied(t, `shop: z`, "shop"), want: `"${REPO}": z`},
		"new text is escaped":                 {variables: known, document: `a: x`, live: applied(t, `a: "${P:-1} $$ $H"`, "a"), want: `a: "$${P:-1} $$$$ $H"`},
		"without a variable nothing is escaped": {
			document: `a: "${X}"`, before: applied(t, `a: "${X}"`), live: applied(t, `a: "${Y} $$"`, "a"), want: `a: "${Y} $$"`,
		},
		"Flux has applied values that it no longer has": {document: `a: "${X}"`, live: applied(t, `a: hunter2`)},
		"Flux has applied an earlier value":             {variables: ahead, onCluster: known, document: `a: "w:${TAG}"`, live: applied(t, `a: "w:1.0"`)},
		"the hotfix is in Git":                          {variables: ahead, onCluster: known, document: `a: "w:${TAG}"`, live: applied(t, `a: "w:2.0"`, "a")},
		"the hotfix is undone": {
			variables: ahead, onCluster: known, document: `a: "w:${TAG}"`,
			before: applied(t, `a: "w:2.0"`, "a"), live: applied(t, `a: "w:1.0"`, "a"), defines: "TAG=1.0",
		},
		"other text changes while Git is ahead": {
			variables: ahead, onCluster: known, document: `a: "run w:${TAG}"`,
			before: applied(t, `a: "run w:1.0"`), live: applied(t, `a: "exec w:1.0"`, "a"), want: `a: "exec w:${TAG}"`,
		},
		"Git and the object have both moved": {variables: ahead, onCluster: known, document: `a: "w:${TAG}"`, live: applied(t, `a: "w:3"`, "a"), blocks: "/spec/a"},

		"hidden and unchanged": {variables: hidden, document: `a: "${PW}", b: "${UNSET}", "k-${PW}": x`, live: applied(t, `a: hunter2, k-hunter2: x`)},
		"a Secret may override the ConfigMap": {
			variables: hidden, document: `a: "w:${TAG}", b: 1`, live: applied(t, `a: "w:2", b: 2`, "a", "b"), want: `a: "w:${TAG}", b: 2`, blocks: "/spec/a",
		},
		"substitute overrides the Secret": {variables: hidden, document: `a: "${N}"`, live: applied(t, `a: 3`, "a"), defines: "N=3"},
		"a hidden value is copied": {
			variables: hidden, document: `a: "${PW}"`, live: applied(t, `a: hunter2, b: "pw=hunter2", c: x`, "b", "c"), want: `a: "${PW}", c: x`, blocks: "/spec",
		},
		"a hidden value has moved unseen": {variables: hidden, document: `a: "${PW}"`, live: applied(t, `b: hunter2`, "b"), blocks: "/spec"},
		"a hidden value was replaced and kept": {
			variables: hidden, document: `a: "${PW}"`, live: applied(t, `a: new, old: hunter2`, "a", "old"), blocks: "/spec",
		},
		"another field changes after a refused one": {
			variables: hidden, document: `a: "${PW}", b: x`, before: applied(t, `a: new, b: x`, "a"), live: applied(t, `a: new, b: z`, "a", "b"),
			want: `a: "${PW}", b: z`, blocks: "/spec/a",
		},
		"an item beside a hidden one": {
			variables: hidden, document: `a: ["${PW}", x]`, before: applied(t, `a: [hunter2, x]`), live: applied(t, `a: [z, hunter2]`, "a"), want: `a: [z, "${PW}"]`,
		},
		"the same without the earlier state": {variables: hidden, document: `a: ["${PW}", x]`, live: applied(t, `a: [z, hunter2]`, "a"), blocks: "/spec/a"},
		"Flux may or may not substitute":     {variables: Unreadable(), document: `a: x`, live: applied(t, `a: "${P}"`, "a"), blocks: "/spec/a"},
		"the object shows that Flux substitutes": {
			variables: Unreadable(), document: `a: "${X}"`, live: applied(t, `a: 1, b: "${P}"`, "b"), want: `a: "${X}", b: "$${P}"`,
		},
		"the object shows that Flux does not": {
			variables: Unreadable(), document: `a: "${X}"`, live: applied(t, `a: "${X}", b: "${P}"`, "b"), want: `a: "${X}", b: "${P}"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := Comparison{Document: widget(t, tc.document), Live: tc.live, Before: tc.before, InFolder: tc.variables, OnCluster: tc.variables}
			if tc.onCluster.Sources != nil {
				c.OnCluster = tc.onCluster
			}
			result := Adapt(c)

			want := c.Document
			if tc.want != "" {
				want = widget(t, tc.want)
			}
			require.Equal(t, want, result.Document)
			require.Equal(t, tc.want+tc.defines != "", result.Changed)
			var defines, blocks string
			for _, definition := range result.Definitions {
				defines += definition.Variable + "=" + definition.Value
			}
			if len(result.Blocked) > 0 {
				blocks = result.Blocked[0].Pointer
			}
			require.Equal(t, tc.defines, defines)
			require.Equal(t, tc.blocks, blocks)
			require.NotContains(t, fmt.Sprint(result), "hunter2")
		})
	}
}

func TestAnExactComparisonReportsWhatDiffersAndWhatItCannotCompare(t *testing.T) {
	v := Variables{Sources: []Source{{Hidden: true}, readable("TAG", "2.0")}}
	result := Adapt(Comparison{
		Document: widget(t, `a: "w:${TAG}", b: "${PW}", c: "v${TAG}"`), Live: applied(t, `a: "w:1.0", b: hunter2, c: v2.0`),
		InFolder: v, OnCluster: v, Exact: true,
	})
	require.Equal(t, []manifest.BlockedChange{{Pointer: "/spec/a", Variables: []string{"TAG"}, Cause: causeDiffers}}, result.Blocked)
	require.Equal(t, []manifest.BlockedChange{{Pointer: "/spec/b", Variables: []string{"PW"}}}, result.Uncompared)
}

func TestTextThatFluxHasAppliedIsNotCopiedIfItMayHoldAValue(t *testing.T) {
	written, hidden := widget(t, `a: x`), Variables{Sources: []Source{{Hidden: true}}}
	byFlux, byHand := applied(t, `a: x, b: hunter2`), applied(t, `a: x, b: hunter2`, "b")
	require.True(t, AddsSubstitutedText(written, byFlux.Fields, byFlux, hidden))
	require.True(t, AddsSubstitutedText(written, byFlux.Fields, byFlux, inline("PW", "hunter2")))
	require.True(t, AddsSubstitutedText(nil, byHand.Fields, byHand, hidden), "a new document")
	require.False(t, AddsSubstitutedText(written, byFlux.Fields, byFlux, inline("PW", "other")))
	require.False(t, AddsSubstitutedText(written, byHand.Fields, byHand, hidden))
}
