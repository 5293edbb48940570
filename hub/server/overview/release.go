package overview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/fluxcd/pkg/runtime/conditions"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/delivery/release"
)

// ReleaseObject is a ModuleRelease, a Release that holds a module, or a Blueprint for one cluster.
type ReleaseObject interface {
	conditions.Getter
	GetClusterName() string
}

// Release is one module, or one Blueprint, on one cluster.
type Release struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Cluster   string `json:"cluster"`
	// Application is the same on every cluster: the namespace, the bundle if there is one, and the module's name.
	Application string `json:"application"`
	// Source is the module's URL or path, or the source of Flux.
	Source string `json:"source"`
	// Version and Digest are those that last succeeded.
	Version string   `json:"version,omitempty"`
	Digest  string   `json:"digest,omitempty"`
	Objects int      `json:"objects"`
	Health  Health   `json:"health"`
	Finding *Finding `json:"finding,omitempty"`
	// Layers are those of a Blueprint.
	Layers []v1alpha1.LayerStatus `json:"layers,omitempty"`

	suspended bool
}

// ListReleases lists all that is Delivered.
func ListReleases(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]ReleaseObject, error) {
	all, err := listReleases(func(_ string, list client.ObjectList) error { return reader.List(ctx, list, options...) })
	if err != nil {
		return nil, fmt.Errorf("list the releases: %w", err)
	}
	return all, nil
}

func listReleases(list func(kind string, into client.ObjectList) error) (all []ReleaseObject, _ error) {
	var (
		modules    v1alpha1.ModuleReleaseList
		sourced    v1alpha1.ReleaseList
		blueprints v1alpha1.BlueprintList
	)
	err := errors.Join(list(v1alpha1.ModuleReleaseKind, &modules), list(v1alpha1.ReleaseKind, &sourced), list(v1alpha1.BlueprintKind, &blueprints))
	for i := range modules.Items {
		all = append(all, &modules.Items[i])
	}
	for i := range sourced.Items {
		if r := &sourced.Items[i]; holdsModule(r) {
			all = append(all, r)
		}
	}
	for i := range blueprints.Items {
		if b := &blueprints.Items[i]; b.GetClusterName() != "" {
			all = append(all, b)
		}
	}
	return all, err
}

// KindOf returns that of an object, which a cache does not fill in.
func KindOf(object ReleaseObject) string {
	if r, ok := object.(release.Object); ok {
		return release.OwnerOf(r).Kind
	}
	return v1alpha1.BlueprintKind
}

func holdsModule(r *v1alpha1.Release) bool {
	return r.GetClusterName() != "" && r.Status.Contents != v1alpha1.ContentsDeclarations
}

// SummarizeReleases returns them by application, and then by cluster.
func SummarizeReleases(objects []ReleaseObject) []Release {
	releases := make([]Release, 0, len(objects))
	for _, object := range objects {
		releases = append(releases, summarizeRelease(object))
	}
	slices.SortFunc(releases, func(a, b Release) int { return cmp.Compare(a.Key(), b.Key()) })
	return releases
}

// Key is unique, and orders releases.
func (r Release) Key() string {
	return r.Application + "\x00" + r.Cluster + "\x00" + r.Kind + "\x00" + r.Name
}

func summarizeRelease(object ReleaseObject) Release {
	r := Release{Kind: KindOf(object), Namespace: object.GetNamespace(), Name: object.GetName(), Cluster: object.GetClusterName(), Health: Healthy}
	if module, ok := object.(release.Object); ok {
		status := module.GetDeliveryStatus()
		r.Application = path.Join(r.Namespace, object.GetLabels()[v1alpha1.BundleLabel], cmp.Or(string(module.GetSettings().ReleaseName), r.Name))
		r.Version, r.Digest, r.Objects = status.LastAppliedVersion, status.LastAppliedDigest, int(cmp.Or(status.Inventory, &v1alpha1.Inventory{}).Count)
		r.suspended = module.GetSettings().Suspend
	}
	switch o := object.(type) {
	case *v1alpha1.ModuleRelease:
		r.Source = cmp.Or(o.Spec.Module.URL, o.Spec.Module.Path)
	case *v1alpha1.Release:
		r.Source = o.Spec.SourceRef.Kind + " " + path.Join(string(o.Spec.SourceRef.Name), o.Spec.Path)
	case *v1alpha1.Blueprint:
		r.Application, r.Source = path.Join(r.Namespace, blueprint.OwnerOf(o).Name), o.Spec.Sources[0].URL
		r.Version, r.Layers, r.suspended = o.Status.LastAppliedVersion, o.Status.Layers, o.Spec.Suspend
		for _, l := range r.Layers {
			r.Objects += int(l.Objects)
		}
	}
	name, all := r.Kind+" "+r.Namespace+"/"+r.Name, object.GetConditions()
	r.Finding = ReadyFinding(name, all)
	if r.Finding == nil && apimeta.IsStatusConditionTrue(all, v1alpha1.DriftedCondition) {
		r.Finding = new(conditionFinding(name, Warning, apimeta.FindStatusCondition(all, v1alpha1.DriftedCondition)))
	}
	if r.Finding != nil {
		r.Health = r.Finding.Health
	}
	return r
}
