package kustomize

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/spoke/manifest"
)

func TestResolve(t *testing.T) {
	k := &Kustomization{File: rootFile}
	for _, c := range []struct {
		why, reference string
		// want is empty for a reference that leaves the repository.
		want string
	}{
		{"a file next to the kustomization", "./a.yaml", "app/a.yaml"},
		{"a base next to its directory", "../base", "base"},
		{"the repository's root", "..", "."},
		{"the parent of the repository", "../..", ""},
		{"an absolute path", "/base", ""},
		{"a URL in capitals", "HTTPS://example.com/base", ""},
		{"an SSH address", "git@example.com:org/repo", ""},
		{"GitHub without a scheme", "github.com/org/repo", ""},
	} {
		t.Run(c.why, func(t *testing.T) {
			resolved, inside := k.resolve(c.reference)
			require.Equal(t, c.want != "", inside)
			if inside {
				require.Equal(t, c.want, resolved)
			}
		})
	}
}

func TestSourceIdentityUndoesTheLayers(t *testing.T) {
	layer := func(namespace, prefix, suffix string) *Kustomization {
		return &Kustomization{Kustomization: types.Kustomization{Namespace: namespace, NamePrefix: prefix, NameSuffix: suffix}}
	}
	for _, c := range []struct {
		why, kind, name         string
		layers                  []*Kustomization
		wantNamespace, wantName string
	}{
		{
			"the outer prefix comes off first",
			"Service", "a-b-web-x",
			[]*Kustomization{layer("", "a-", ""), layer("", "b-", "-x")},
			"shop", "web",
		},
		{"a namespace that a layer sets is dropped", "Service", "web", []*Kustomization{layer("shop", "", "")}, "", "web"},
		{"a variable can set the namespace", "Service", "web", []*Kustomization{layer("${ns}", "", "")}, "", "web"},
		{"another namespace does not explain it", "Service", "web", []*Kustomization{layer("other", "", "")}, "shop", "web"},
		{"kustomize does not rename a Namespace", "Namespace", "a-web", []*Kustomization{layer("", "a-", "")}, "shop", "a-web"},
		{"the name never becomes empty", "Service", "web", []*Kustomization{layer("", "web", "")}, "shop", "web"},
	} {
		t.Run(c.why, func(t *testing.T) {
			kind := schema.GroupKind{Kind: c.kind}
			got := SourceIdentity(manifest.Identity{GroupKind: kind, Namespace: "shop", Name: c.name}, c.layers...)
			require.Equal(t, manifest.Identity{GroupKind: kind, Namespace: c.wantNamespace, Name: c.wantName}, got)
		})
	}
}
