package sourceref

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"cuelabs.dev/go/oci/ociregistry"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

func secretWith(name string, pairs ...string) *corev1.Secret {
	secret := &corev1.Secret{Data: map[string][]byte{}}
	secret.Name = name
	for pair := range slices.Chunk(pairs, 2) {
		secret.Data[pair[0]] = []byte(pair[1])
	}
	return secret
}

func forHosts(secret *corev1.Secret, hosts string) *corev1.Secret {
	secret.Annotations = map[string]string{v1alpha1.CredentialHostAnnotation: hosts}
	return secret
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return problem.From(err, "no problem").Reason
}

func TestChooseCommit(t *testing.T) {
	refs := map[string]string{"refs/heads/master": "m", "refs/heads/next": "n", "refs/pull/1/head": "p"}
	for _, tag := range []string{"v1.2.0", "v1.10.0", "v1.11.0-rc.1", "v1.12", "2.0.0"} {
		refs[tagPrefix+tag] = tag
	}
	for why, c := range map[string]struct {
		ref                 v1alpha1.SourceRef
		commit, tag, reason string
	}{
		"the default is master": {commit: "m"},
		"a branch":              {ref: v1alpha1.SourceRef{Branch: "next"}, commit: "n"},
		"a tag comes before a range and a branch":   {ref: v1alpha1.SourceRef{Branch: "next", SemVer: "*", Tag: "v1.2.0"}, commit: "v1.2.0"},
		"a name comes before a tag":                 {ref: v1alpha1.SourceRef{Name: "refs/pull/1/head", Tag: "v1.2.0"}, commit: "p"},
		"a name may ask for the peeled tag":         {ref: v1alpha1.SourceRef{Name: "refs/tags/2.0.0^{}"}, commit: "2.0.0"},
		"a range skips pre-releases and short tags": {ref: v1alpha1.SourceRef{SemVer: "1.x"}, commit: "v1.10.0", tag: "v1.10.0"},
		"a range that nothing matches":              {ref: v1alpha1.SourceRef{SemVer: ">=3"}, reason: "VersionNotFound"},
		"no range":                                  {ref: v1alpha1.SourceRef{SemVer: "what?"}, reason: "InvalidDeclaration"},
		"a missing branch":                          {ref: v1alpha1.SourceRef{Branch: "main"}, reason: "VersionNotFound"},
	} {
		resolved, err := chooseCommit(refs, c.ref)
		require.Equal(t, c.reason, reasonOf(err), why)
		require.Equal(t, v1alpha1.ResolvedSource{Commit: c.commit, Tag: c.tag}, resolved, why)
	}
}

func TestARangeSeesTheTagsBeyondAShortPage(t *testing.T) {
	tags := []string{"1.0.0", "1.1.0", "1.2.0", "1.3.0_b", "latest"}
	for why, page := range map[string]func(after string) []string{
		"the registry shortens each page": func(after string) []string {
			start := slices.Index(tags, after) + 1
			return tags[start:min(start+2, len(tags))]
		},
		"the registry ignores where to start": func(string) []string { return tags },
	} {
		registry := &ociregistry.Funcs{Tags_: func(_ context.Context, _, after string) iter.Seq2[string, error] {
			return ociregistry.SliceSeq(page(after))
		}}
		for ref, want := range map[OCIRef]string{
			{}: "latest", {SemVer: "*", Tag: "a"}: "1.2.0", {SemVer: "*", HelmChart: true}: "1.3.0_b", {SemVer: "*", SemverFilter: `^1\.1`}: "1.1.0",
		} {
			tag, err := chooseTag(t.Context(), registry, "app", ref)
			require.NoError(t, err, why)
			require.Equal(t, want, tag, why)
		}
	}
}

func TestResolveAsksARegistryOnlyWhereItMay(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.URL.Path != "/v2/app/manifests/latest" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Docker-Content-Digest", digest)
		w.Header().Set("Content-Length", "2")
	}))
	t.Cleanup(server.Close)
	host := strings.TrimPrefix(server.URL, "http://")
	login := func(server string) *corev1.Secret {
		return secretWith("login", corev1.DockerConfigJsonKey, fmt.Sprintf(`{"auths": {%q: {"username": "u", "password": "right"}}}`, server))
	}
	for why, c := range map[string]struct {
		ref                      v1alpha1.SourceRef
		secret                   *corev1.Secret
		provider, digest, reason string
	}{
		"a login for the host":             {secret: login(host), digest: digest},
		"a login for another repository":   {secret: login(host + "/other"), reason: "FetchFailed"},
		"a login for another host":         {secret: login("other.invalid"), reason: "FetchFailed"},
		"a Secret that names another host": {secret: forHosts(login(host), "other.invalid"), reason: "CredentialRefused"},
		"a missing tag":                    {secret: login(host), ref: v1alpha1.SourceRef{Tag: "v1"}, reason: "VersionNotFound"},
		"a cloud's identity":               {provider: "aws", reason: "InvalidDeclaration"},
		"a digest needs no identity":       {provider: "aws", ref: v1alpha1.SourceRef{Digest: "fixed"}, digest: "fixed"},
	} {
		source := v1alpha1.BlueprintSource{Name: "s", URL: "oci://" + host + "/app", Insecure: true, Ref: c.ref, Provider: c.provider}
		resolved, err := Resolver{}.Resolve(t.Context(), source, c.secret, nil)
		require.Equal(t, c.reason, reasonOf(err), why)
		require.Equal(t, c.digest, resolved.Digest, why)
	}
}

func TestACredentialStaysWithItsHost(t *testing.T) {
	const old, moved = "https://old.example.com/a", "https://new.example.com/a"
	known := BindingsOf(secretWith("git", "username", "u", "password", "first"), old, strings.ToUpper)
	for why, c := range map[string]struct {
		secret  *corev1.Secret
		url     string
		refused bool
	}{
		"another repository on the host":       {secret: secretWith("git", "password", "first"), url: "https://OLD.example.com:443/b"},
		"a rotation":                           {secret: secretWith("git", "password", "second"), url: old},
		"a new host with a new token":          {secret: secretWith("git", "username", "u", "password", "second"), url: moved},
		"a new host with the old token":        {secret: secretWith("git", "password", "first"), url: moved, refused: true},
		"another port is another host":         {secret: secretWith("git", "password", "first"), url: "https://old.example.com:8443/a", refused: true},
		"a new user and CA, and the old token": {secret: secretWith("git", "username", "v", "ca.crt", "c", "password", "first\n"), url: moved, refused: true},
		"the old token under another key":      {secret: secretWith("git", "bearerToken", "first"), url: moved, refused: true},
		"the old token in another Secret":      {secret: secretWith("next", "password", "first"), url: moved},
		"the annotation allows the new host":   {secret: forHosts(secretWith("git", "password", "first"), "old.example.com, new.example.com"), url: moved},
		"the annotation bars the old host":     {secret: forHosts(secretWith("git", "password", "second"), "new.example.com"), url: old, refused: true},
	} {
		require.Equal(t, c.refused, RequireBinding(known, c.secret, c.url, strings.ToUpper) != nil, why)
	}
}
