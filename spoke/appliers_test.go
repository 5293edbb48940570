package spoke

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func parseObjects(t *testing.T, texts ...string) (objects []manifest.Fields) {
	t.Helper()
	for _, text := range texts {
		fields, err := manifest.Parse([]byte(text))
		require.NoError(t, err)
		objects = append(objects, fields)
	}
	return objects
}

func TestAppliersInResolvesFluxsSources(t *testing.T) {
	const (
		repository = `{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: fleet, namespace: flux},
  spec: {url: "https://example.com/fleet", ref: {name: refs/heads/main}}}`
		generator = `{apiVersion: source.extensions.fluxcd.io/v1beta1, kind: ArtifactGenerator, metadata: {name: all, namespace: flux}, spec: {
  sources: [{alias: mono, kind: GitRepository, name: fleet}],
  artifacts: [
    {name: apps, copy: [{from: "@mono/apps/base/**", to: "@artifact/base/"}, {from: "@mono/apps/prod/**", to: "@artifact/prod/"}]},
    {name: mixed, copy: [{from: "@mono/apps/base/**", to: "@artifact/"}, {from: "@mono/infra/**", to: "@artifact/"}]}]}}`
	)
	inGit := func(path string) AppliedFolder {
		return AppliedFolder{URL: "https://example.com/fleet", Branch: "main", Path: path}
	}
	for ref, want := range map[string]Applier{
		"{kind: GitRepository, name: fleet}":                   {Source: SourceGit, Folder: inGit("prod")},
		"{kind: GitRepository, name: fleet, namespace: other}": {Source: SourceUnknown, Folder: AppliedFolder{Path: "prod"}},
		"{kind: OCIRepository, name: fleet}":                   {Source: SourceOther, Folder: AppliedFolder{Path: "prod"}},
		"{kind: ExternalArtifact, name: apps}":                 {Source: SourceGit, Folder: inGit("apps/prod")},
		"{kind: ExternalArtifact, name: mixed}":                {Source: SourceOther, Folder: AppliedFolder{Path: "prod"}},
	} {
		kustomization := `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: app, namespace: flux},
  spec: {path: ../prod/, sourceRef: ` + ref + `}}`
		appliers := AppliersIn(parseObjects(t, repository, generator, kustomization))
		require.Len(t, appliers, 1)
		require.Equal(t, want, Applier{Source: appliers[0].Source, Folder: appliers[0].Folder}, ref)
	}
}

func TestAnApplicationHasAnApplierForEachSource(t *testing.T) {
	appliers := AppliersIn(parseObjects(t, `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}, spec: {
  destination: {name: in-cluster}, source: {path: ignored},
  sources: [{chart: web}, {ref: values}, {path: ./apps/shop, targetRevision: HEAD}]}}`))
	require.Len(t, appliers, 2)
	require.Equal(t, SourceOther, appliers[0].Source)
	require.Equal(t, AppliedFolder{Path: "apps/shop"}, appliers[1].Folder)
	require.Equal(t, "/spec/sources/2", appliers[1].Pointer)
	require.False(t, appliers[1].OtherCluster)
}

func TestHasOptionsFromGit(t *testing.T) {
	for byHand, want := range map[string]bool{
		`{"f:spec": {"f:suspend": {}}}`: true,
		`{"f:spec": {"f:images": {}}}`:  false,
	} {
		byFlux := `{"f:spec": {"f:images": {}}}`
		if !want {
			byFlux = `{"f:spec": {"f:suspend": {}}}`
		}
		fields := parseObjects(t, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {suspend: true, images: [{name: web}]},
  metadata: {name: app, labels: {`+manifest.FluxNameLabel+`: parent}, managedFields: [
    {manager: kustomize-controller, operation: Apply, time: "2026-01-01T00:00:00Z", fieldsV1: `+byFlux+`},
    {manager: kubectl-patch, operation: Update, time: "2026-01-02T00:00:00Z", fieldsV1: `+byHand+`}]}}`)[0]
		object := &Object{Labels: manifest.Labels(fields)}
		object.LiveFacts, _ = manifest.Sanitize(fields, nil, nil)
		require.Equal(t, want, HasOptionsFromGit(object, fields), byHand)
	}
}
