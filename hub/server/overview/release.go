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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// ReleaseSummary sums up the state of one module, or one Blueprint, on one cluster.
type ReleaseSummary struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Cluster   string `json:"cluster"`
	// Application names what is released, and is the same on every cluster. It joins the hub namespace,
	// the bundle if there is one, and the name of the release or Blueprint.
	Application string `json:"application"`
	// Source is the module's URL or path, the Flux source of a Release, or the URL of a Blueprint's first source.
	Source string `json:"source"`
	// Version and Digest identify what was last applied successfully.
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// FailingVersion is the version that the last attempt has failed to install, unless that is Version.
	FailingVersion string      `json:"failingVersion,omitempty"`
	Objects        int         `json:"objects"`
	Health         HealthState `json:"health"`
	Finding        *Finding    `json:"finding,omitempty"`
	// Layers is set only for a Blueprint.
	Layers []v1alpha1.LayerStatus `json:"layers,omitempty"`

	suspended bool
}

// ListReleases lists every ReleaseObject.
func ListReleases(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]ReleaseObject, error) {
	all, err := listReleases(func(_ string, list client.ObjectList) error { return reader.List(ctx, list, options...) })
	if err != nil {
		return nil, fmt.Errorf("list the releases: %w", err)
	}
	return all, nil
}

// listReleases calls list for each kind that can be a ReleaseObject, and returns the objects that qualify.
func listReleases(list func(kind string, into client.ObjectList) error) (all []ReleaseObject, _ error) {
	var (
		modules    v1alpha1.ModuleReleaseList
		sourced    v1alpha1.ReleaseList
		blueprints v1alpha1.BlueprintList
	)
	err := errors.Join(
		list(v1alpha1.ModuleReleaseKind, &modules),
		list(v1alpha1.ReleaseKind, &sourced),
		list(v1alpha1.BlueprintKind, &blueprints),
	)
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

// KindOf returns an object's kind from its Go type, because the object's TypeMeta may be empty.
func KindOf(object ReleaseObject) string {
	if r, ok := object.(release.Deliverable); ok {
		return release.OwnerOf(r).Kind
	}
	return v1alpha1.BlueprintKind
}

// holdsModule reports whether a Release delivers a module to a cluster, as opposed to declarations of further releases.
func holdsModule(r *v1alpha1.Release) bool {
	return r.GetClusterName() != "" && r.Status.Contents != v1alpha1.ContentsDeclarations
}

// SummarizeReleases returns a summary of each object, sorted by application and then by cluster.
func SummarizeReleases(objects []ReleaseObject) []ReleaseSummary {
	releases := make([]ReleaseSummary, 0, len(objects))
	for _, object := range objects {
		releases = append(releases, summarizeRelease(object))
	}
	slices.SortFunc(releases, func(a, b ReleaseSummary) int { return cmp.Compare(a.Key(), b.Key()) })
	return releases
}

// Key identifies a release. Sorting by Key sorts by application and then by cluster.
func (r ReleaseSummary) Key() string {
	return r.Application + "\x00" + r.Cluster + "\x00" + r.Kind + "\x00" + r.Name
}

func summarizeRelease(object ReleaseObject) ReleaseSummary {
	r := ReleaseSummary{
		Kind: KindOf(object), Namespace: object.GetNamespace(), Name: object.GetName(), Cluster: object.GetClusterName(), Health: Healthy,
	}
	if module, ok := object.(release.Deliverable); ok {
		status := module.GetDeliveryStatus()
		settings := module.GetSettings()
		r.Application = path.Join(r.Namespace, object.GetLabels()[v1alpha1.BundleLabel], cmp.Or(string(settings.ReleaseName), r.Name))
		r.Version = status.LastAppliedVersion
		r.Digest = status.LastAppliedDigest
		r.FailingVersion = status.FailingVersion
		r.Objects = int(cmp.Or(status.Inventory, &v1alpha1.Inventory{}).Count)
		r.suspended = settings.Suspend
	}
	switch typed := object.(type) {
	case *v1alpha1.ModuleRelease:
		r.Source = cmp.Or(typed.Spec.Module.URL, typed.Spec.Module.Path)
	case *v1alpha1.Release:
		r.Source = typed.Spec.SourceRef.Kind + " " + path.Join(string(typed.Spec.SourceRef.Name), typed.Spec.Path)
	case *v1alpha1.Blueprint:
		r.Application = path.Join(r.Namespace, blueprint.OwnerOf(typed).Name)
		r.Source = typed.Spec.Sources[0].URL
		r.Version = typed.Status.LastAppliedVersion
		r.Layers = typed.Status.Layers
		r.suspended = typed.Spec.Suspend
		for _, layer := range r.Layers {
			r.Objects += int(layer.Objects)
		}
	}
	r.Finding = releaseFinding(r.Kind+" "+r.Namespace+"/"+r.Name, object.GetConditions())
	if r.Finding != nil {
		r.Health = r.Finding.Health
	}
	return r
}

// releaseFinding returns why a release is not Ready. For a Ready release, it returns a warning, such as about drift, or nil.
func releaseFinding(object string, all []metav1.Condition) *Finding {
	if notReady := ReadyFinding(object, all); notReady != nil {
		return notReady
	}
	if drifted := apimeta.FindStatusCondition(all, v1alpha1.DriftedCondition); drifted != nil && drifted.Status == metav1.ConditionTrue {
		return new(conditionFinding(object, Warning, drifted))
	}
	return worstFinding(ObjectFindings(object, all))
}
