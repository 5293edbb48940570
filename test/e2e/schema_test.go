package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func TestTheSchemaRefusesBadInput(t *testing.T) {
	f := fleet.For(t)
	create := func(kind, spec string) error {
		object := &unstructured.Unstructured{}
		manifest := fmt.Sprintf("{apiVersion: tideway.dev/v1alpha1, kind: %s, metadata: {namespace: %s, name: %[2]s}, spec: {%s}}", kind, f.Name, spec)
		require.NoError(t, yaml.Unmarshal([]byte(manifest), object))
		return f.Hub.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
	}
	path := func(p string) string { return fmt.Sprintf("providerRef: {name: a}, branch: main, path: %q", p) }
	branch := func(b string) string { return fmt.Sprintf("providerRef: {name: a}, path: a, branch: %q", b) }
	url := func(u string) string { return fmt.Sprintf("allowedBranches: [main], url: %q", u) }
	module := func(m string) string { return "clusterProviderRef: {name: a}, module: {" + m + "}" }
	layered := func(source, layers string) string {
		return "clusterSelector: {}, sources: [{name: a, " + source + "}], kustomizations: [" + layers + "]"
	}
	const bundle = "clusterSelector: {}, modules: [{name: a, module: {path: example.com/a}}]"

	for _, c := range []struct{ kind, spec, refusal string }{
		{"GitTarget", path("../up"), "must not contain '..'"},
		{"GitTarget", path("a/../../up"), "must not contain '..'"},
		{"GitTarget", path("/absolute"), "leading slash"},
		{"GitTarget", path("a/.git/hooks"), ".git"},
		{"GitTarget", path(".GIT."), ".git"},
		{"GitTarget", path("git~1"), ".git"},
		{"GitTarget", path(".git:x"), "none of"},
		{"GitTarget", path(".g\u200cit"), "control characters"},
		{"GitTarget", path(`clusters\east`), "forward slashes"},
		{"GitTarget", path("."), ""},
		{"GitTarget", path("./.gitops/prod eu/"), ""},
		{"GitTarget", branch("a..b"), "valid Git branch name"},
		{"GitTarget", branch("refs/heads/main"), "without refs/heads/"},
		{"GitTarget", branch("a b"), "valid Git branch name"},
		{"GitTarget", branch("release/v1.2"), ""},
		{"GitTarget", "providerRef: {group: tideway.dev, kind: GitProvider, name: a}, branch: main, path: a", ""},
		{"GitTarget", "providerRef: {kind: GitRepository, name: a}, branch: main, path: a", "Unsupported value"},
		{"GitProvider", url("/srv/git/repo.git"), "url must look like"},
		{"GitProvider", url("file:///srv/git/repo.git"), "url must look like"},
		{"GitProvider", url("https://bot:hunter2@git.example.com/a.git"), "must not hold a password"},
		{"GitProvider", url("https://git.example.com:8443/a@b.git"), ""},
		{"GitProvider", url("git@git.example.com:org/a.git"), ""},
		{"GitProvider", url("ssh://git@git.example.com:2222/org/a.git"), ""},
		{"GitProvider", url("git://git.example.com/a.git"), "url must look like"},
		{"GitProvider", url("git.example.com/org/a.git"), "url must look like"},
		{"GitTarget", path("a") + ", ignoreFields: [{kind: Pod, paths: [spec.replicas]}]", "JSON pointer"},
		{"GitTarget", path("a") + ", ignoreFields: [{kind: Pod, paths: [/metadata/name]}]", "cannot be ignored"},
		{"GitTarget", path("a") + ", encryption: {age: {recipients: {generateWhenMissing: true}}}", "need secretRef"},
		{"GitTarget", path("a") + ", encryption: {provider: none}", "Unsupported value"},
		{"WatchRule", "targetRef: {name: a}, rules: [{resources: [pods], operations: [PATCH]}]", "Unsupported value"},
		{"GitProvider", "url: 'https://git.example.com/a.git'", "allowedBranches"},
		{"GitProvider", url("https://git.example.com/a.git") + ", push: {commitWindow: 5 seconds}", "commitWindow"},
		{"GitProvider", url("https://git.example.com/a.git") + ", push: {maxPerMinute: 0}", "maxPerMinute"},
		{"ClusterProvider", "", "only the provider named default"},
		{"ClusterProvider", "inCluster: {}, kubeConfig: {secretRef: {name: a}}", "only one of"},
		{"WatchRule", "targetRef: {name: a}, rules: [{resources: [pods/log]}]", "subresources"},
		{"WatchRule", "targetRef: {name: a}, rules: [{resources: [ConfigMap]}]", "lowercase plural"},
		{"WatchRule", "targetRef: {name: a}, rules: [{resources: [deployments.apps]}]", "apiGroups"},
		{"WatchRule", "targetRef: {name: a}, rules: [{resources: ['*'], sourceNamespace: 'team-*'}]", "sourceNamespace"},
		{"ClusterWatchRule", "targetRef: {name: a, namespace: b}, rules: [{resources: [nodes], scope: Cluster}]", ""},
		{"ClusterWatchRule", "targetRef: {name: a, namespace: b}, rules: [{resources: [pods], scope: Namespaced}]", "Unsupported value"},
		{"ModuleRelease", module(""), "either url or path"},
		{"ModuleRelease", module("url: 'oci://example.com/a', path: example.com/a"), "either url or path"},
		{"ModuleRelease", module("url: 'oci://example.com/a:1.0.0'"), "a tag goes in version"},
		{"ModuleRelease", module("url: 'oci://bot:hunter2@example.com/a'"), "credentials in secretRef"},
		{"ModuleRelease", module("url: 'oci://localhost:5000/a/b', version: '>=1.0.0 <2'"), ""},
		{"ModuleRelease", module("path: example.com/a, digest: abc"), "digest"},
		{"ModuleRelease", module("path: example.com/a") + ", interval: 0s", "at least 1s"},
		{"ModuleRelease", module("path: example.com/a") + ", values: [1]", "must be of type object"},
		{"ModuleRelease", "module: {path: example.com/a}", "clusterProviderRef"},
		{"Release", "sourceRef: {kind: GitRepository, name: a}, path: a/../..", "must not contain '..'"},
		{"Release", "sourceRef: {kind: HelmChart, name: a}", "Unsupported value"},
		{"Blueprint", layered(`url: "ssh://git@h/a"`, "{name: a, source: a}"), ""},
		{"Blueprint", layered(`url: "https://bot:hunter2@h/a"`, "{name: a, source: a}"), "credentials go in secretRef"},
		{"Blueprint", layered(`url: "oci://h/a", ref: {branch: main}`, "{name: a, source: a}"), "refs of Git"},
		{"Blueprint", layered(`url: "oci://h/a"`, "{name: a, source: a}, {name: a, source: a}"), "Duplicate value"},
		{"Blueprint", layered(`url: "oci://h/a"`, "{name: a, source: a, timeout: 0s}"), "at least 1s"},
		{"Blueprint", layered(`url: "oci://h/a"`, "{name: a, source: a, destroyOnly: true, destroy: false}"), "cannot have destroy"},
		{"Blueprint", layered(`url: "oci://h/a"`, "{name: a, source: a}") + ", clusterProviderRef: {name: a}", "set either"},
		{"Wavefront", "kustomizationSelector: {}, waves: [{name: a, clusterSelector: {}, maxUnavailable: 0, soak: 1s}]", ""},
		{"Wavefront", "kustomizationSelector: {}, waves: [{name: a, clusterSelector: {}, soak: 1ms}]", "at least 1s"},
		{"Wavefront", "kustomizationSelector: {}, waves: [{name: a, clusterSelector: {}, maxUnavailable: -1}]", "a number from 0"},
		{"Wavefront", `kustomizationSelector: {}, poll: {credentials: [{urlPrefix: "git.example.com", secretRef: {name: a}}]}`, "urlPrefix must be"},
		{"RolloutApproval", `wavefrontRef: {name: a}, wave: a, url: "https://h/a", commit: 3f2a9c1`, "spec.commit"},
		{"ReleaseApproval", "releaseRef: {kind: Blueprint, name: a}, wave: a, revision: 3f2a9c1", "spec.revision"},
		{"ReleaseApproval", "releaseRef: {kind: Release, name: a}, wave: a, revision: 3f2a9c1d0b7e4a5f", "Unsupported value"},
		{"ReleaseApproval", "releaseRef: {kind: Blueprint, name: a}, revision: 3f2a9c1d0b7e4a5f", "needs a wave"},
		{"ReleaseApproval", "releaseRef: {kind: Blueprint, name: a}, wave: a, action: Reject, revision: 3f2a9c1d0b7e4a5f", "apply to all waves"},
		{"BundleRelease", bundle + ", maxConcurrent: 0", "a number from 1"},
		{"BundleRelease", bundle + ", maxConcurrent: 101%", "a number from 1"},
		{"BundleRelease", bundle + ", maxConcurrent: 25%", ""},
	} {
		err := create(c.kind, c.spec)
		if c.refusal == "" {
			require.NoError(t, err, c.spec)
		} else {
			require.ErrorContains(t, err, c.refusal, c.spec)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestWhatIdentifiesAMirrorIsImmutable(t *testing.T) {
	f := fleet.For(t)
	m := f.NewMirror("configmaps")
	m.Cluster.Spec.Approval = v1alpha1.ApprovalPending
	m.Create()
	for refusal, err := range map[string]error{
		"url is immutable":                f.Hub.TryUpdate(m.Git, func() { m.Git.Spec.URL += "2" }),
		"path is immutable":               f.Hub.TryUpdate(m.Target, func() { m.Target.Spec.Path = "west" }),
		"branch is immutable":             f.Hub.TryUpdate(m.Target, func() { m.Target.Spec.Branch = "other" }),
		"providerRef is immutable":        f.Hub.TryUpdate(m.Target, func() { m.Target.Spec.ProviderRef.Name = "other" }),
		"clusterProviderRef is immutable": f.Hub.TryUpdate(m.Target, func() { m.Target.Spec.ClusterProviderRef.Name = "other" }),
		"approval cannot be removed":      f.Hub.TryUpdate(m.Cluster, func() { m.Cluster.Spec.Approval = "" }),
		"is reached is immutable": f.Hub.TryUpdate(m.Cluster, func() {
			m.Cluster.Spec.KubeConfig, m.Cluster.Spec.InCluster = nil, &v1alpha1.InCluster{}
		}),
	} {
		require.ErrorContains(t, err, refusal)
	}
}
