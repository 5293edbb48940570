package spoke

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke/manifest"
)

var (
	kustomizationKind = schema.GroupVersionKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	gitRepositoryKind = schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Kind: "GitRepository"}
	applicationKind   = schema.GroupVersionKind{Group: "argoproj.io", Kind: "Application"}
)

// Applier is a Flux Kustomization or an Argo CD Application, with the folders that it applies.
type Applier struct {
	// Name is as ApplierOf returns it.
	Name string
	// Folders is empty if the applier's source is not a Git repository.
	Folders []AppliedFolder
}

// AppliedFolder is a folder in Git as an Applier spells it. Branch is empty if the applier follows no branch by name.
type AppliedFolder struct{ URL, Branch, Path string }

// ApplierOf returns the name of the Applier that has marked an object as its own, or "".
func ApplierOf(object *Object) string {
	// The record is Tideway's own output, so it parses.
	record, _ := manifest.ParseRecord(object.Record)
	if name := record.Labels[manifest.FluxNameLabel]; name != "" {
		return kustomizationName(record.Labels[manifest.FluxNamespaceLabel], name)
	}
	tracked, _, _ := strings.Cut(record.Annotations[manifest.ArgoTrackingAnnotation], ":")
	for _, name := range []string{tracked, record.Labels[manifest.ArgoInstanceLabel], record.Labels[manifest.InstanceLabel]} {
		if name != "" {
			// An Application outside Argo CD's own namespace is written as namespace_name.
			return applicationName(name[strings.LastIndexByte(name, '_')+1:])
		}
	}
	return ""
}

func kustomizationName(namespace, name string) string {
	return "Kustomization " + namespace + "/" + name
}

func applicationName(name string) string { return "Application " + name }

// MayHaveAppliers reports whether the cluster serves the kinds of Flux or Argo CD.
func (c *Catalog) MayHaveAppliers() bool {
	_, hasFlux := c.Find(kustomizationKind)
	_, hasArgo := c.Find(applicationKind)
	return hasFlux || hasArgo
}

// Appliers returns the appliers on a cluster. It leaves out those that the hub may not read, and those whose source it cannot find.
func (c *Cluster) Appliers(ctx context.Context, clusterID string, catalog *Catalog) ([]Applier, error) {
	ctx, release := mergeContexts(ctx, c.ctx)
	defer release()
	lists := map[schema.GroupVersionKind][]manifest.Fields{}
	for _, kind := range []schema.GroupVersionKind{kustomizationKind, gitRepositoryKind, applicationKind} {
		t, served := catalog.Find(kind)
		if !served {
			continue
		}
		err := c.CatchPanic("reading "+t.String(), func() error {
			list, err := resourceClient{cluster: c, key: typeCacheKey{Type: t, clusterID: clusterID}}.list(ctx, Scope{All: true})
			if err != nil {
				return err
			}
			for _, object := range list.objects {
				fields, _ := manifest.Parse(object.YAML.Bytes())
				lists[kind] = append(lists[kind], fields)
			}
			return nil
		})
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("list %s: %w", t, stableError(err))
		}
	}
	return append(fluxAppliers(lists[kustomizationKind], lists[gitRepositoryKind]), argoAppliers(lists[applicationKind])...), nil
}

func fluxAppliers(kustomizations, repositories []manifest.Fields) (appliers []Applier) {
	specs := map[manifest.Identity]manifest.Fields{}
	for _, repository := range repositories {
		id, _ := manifest.IdentityOf(repository)
		specs[id] = manifest.Get[manifest.Fields](repository, "spec")
	}
	for _, kustomization := range kustomizations {
		id, _ := manifest.IdentityOf(kustomization)
		applier := Applier{Name: kustomizationName(id.Namespace, id.Name)}
		ref := manifest.Get[manifest.Fields](kustomization, "spec", "sourceRef")
		if ref["kind"] == gitRepositoryKind.Kind {
			source := manifest.Identity{GroupKind: gitRepositoryKind.GroupKind(), Namespace: id.Namespace, Name: manifest.Get[string](ref, "name")}
			if namespace := manifest.Get[string](ref, "namespace"); namespace != "" {
				source.Namespace = namespace
			}
			spec, found := specs[source]
			if !found {
				continue
			}
			applier.Folders = []AppliedFolder{{
				URL: manifest.Get[string](spec, "url"), Branch: manifest.Get[string](spec, "ref", "branch"),
				Path: manifest.Get[string](kustomization, "spec", "path"),
			}}
		}
		appliers = append(appliers, applier)
	}
	return appliers
}

func argoAppliers(applications []manifest.Fields) (appliers []Applier) {
	for _, application := range applications {
		applier := Applier{Name: applicationName(manifest.Get[string](application, "metadata", "name"))}
		sources := append(manifest.MapsAt(application, "spec", "sources"), manifest.Get[manifest.Fields](application, "spec", "source"))
		for _, source := range sources {
			// A source without a path is a chart, or only supplies a chart's values.
			if source["path"] == nil {
				continue
			}
			branch := strings.TrimPrefix(manifest.Get[string](source, "targetRevision"), "refs/heads/")
			if branch == "HEAD" {
				branch = ""
			}
			applier.Folders = append(applier.Folders,
				AppliedFolder{URL: manifest.Get[string](source, "repoURL"), Branch: branch, Path: manifest.Get[string](source, "path")})
		}
		appliers = append(appliers, applier)
	}
	return appliers
}
