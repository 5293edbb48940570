package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// A source's URL and Secret change together while an admission policy on the spoke blocks the new URL. At no point may a Flux
// source refer to credentials that are meant for another URL.
func TestASourceThatMovesNeverHasTheCredentialsOfAnotherURL(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.Spoke.Apply(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: stay}, spec: {
  validations: [{expression: "!object.spec.url.endsWith('-moved')", message: not there}],
  matchConstraints: {resourceRules: [{apiGroups: [source.toolkit.fluxcd.io], apiVersions: [v1], resources: [gitrepositories], operations: [UPDATE]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: stay}, spec: {policyName: stay, validationActions: [Deny]}}`)
	p.Hub.MustKubectl("-n", p.Name, "create", "secret", "generic", "next", "--from-literal=username=next", "--from-literal=password=for-another-host")
	p.commitConfigMaps("", "1", "network")
	b := p.blueprint("base", "network")
	p.Hub.Create(b)
	p.Hub.WaitFor(b, "Ready", "True")
	sources := func() string {
		return p.Spoke.MustKubectl("-n", p.Name, "get", "gitrepositories,ocirepositories", "-o", "jsonpath={range .items[*]}{.kind}:{.spec.secretRef.name};{end}")
	}
	move := func(url, secret string) {
		p.Hub.Update(b, func() {
			source := &b.Spec.Sources[0]
			source.URL, source.SecretRef.Name, source.Ref = url, v1alpha1.ObjectName(secret), v1alpha1.SourceRef{}
			if url == p.Repo.URL {
				source.Ref.Branch = "main"
			}
		})
	}

	move(p.Repo.URL+"-moved", "next")
	p.waitForMessage(b, "not there")
	require.Equal(t, "GitRepository:;", sources(), "the spoke has the next credentials, and still the old URL")
	move(p.Repo.URL, "absent")
	p.Hub.WaitFor(b, "Ready", "False/SecretNotFound")
	require.Equal(t, "GitRepository:;", sources())
	move(p.Repo.URL, "git")
	p.Hub.WaitFor(b, "Ready", "True")
	require.Equal(t, "GitRepository:main-credentials;", sources())

	// Changing from Git to OCI creates a separate OCIRepository. The old GitRepository stays until the upgrade is done.
	_, address, _ := strings.Cut(p.Repo.URL, "://")
	move("oci://"+address, "absent")
	p.Hub.WaitFor(b, "Ready", "False/SecretNotFound")
	require.Equal(t, "GitRepository:main-credentials;", sources())
	move("oci://"+address, "next")
	p.Hub.WaitUntil(b, func() bool { return p.names("ocirepositories") == "main" })
	require.Equal(t, "GitRepository:;OCIRepository:main-credentials;", sources())
}

// A missing Secret does not block a source that has never had credentials. It does block a source whose credentials for an
// earlier URL are still on the spoke.
func TestASourceWaitsForItsSecretOnlyIfEarlierCredentialsAreThere(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.commitConfigMaps("", "1", "network", "storage")
	b := p.blueprint("base", "network")
	b.Spec.Sources = append(b.Spec.Sources, v1alpha1.BlueprintSource{Name: "public", URL: p.Repo.URL, Ref: v1alpha1.SourceRef{Branch: "main"}, Interval: "1s"})
	p.Hub.Create(b)
	p.Hub.WaitUntil(b, func() bool { return p.names("kustomizations") == "network" })

	p.Hub.Update(b, func() {
		b.Spec.Sources[1].SecretRef = &v1alpha1.SecretReference{Name: "absent"}
		b.Spec.Kustomizations = p.layers("network", "storage")
	})
	p.Hub.WaitUntil(b, func() bool { return p.names("kustomizations") == "network storage" })

	p.Hub.Update(b, func() {
		b.Spec.Sources[0].URL += "-moved"
		b.Spec.Sources[0].SecretRef.Name = "next"
	})
	p.waitForMessage(b, "/next does not exist")
	p.Spoke.MustKubectl("-n", p.Name, "delete", "gitrepository", "main")
	p.Hub.Update(b, func() { b.Spec.Sources[0].SecretRef.Name = "later" })
	p.waitForMessage(b, "/later does not exist")
	require.Equal(t, "public", p.names("gitrepositories"), "main-credentials is still for the old URL")
}
