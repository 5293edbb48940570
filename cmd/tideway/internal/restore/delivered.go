package restore

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// delivererOf returns the Kustomization, the HelmRelease or the Application that has applied an object. Its name is "" if there
// is none. The namespace of an Application is "" if the object's marks do not say.
func delivererOf(record manifest.Record) manifest.Identity {
	labels := record.Labels
	if name := labels[manifest.HelmReleaseNameLabel]; name != "" {
		return manifest.Identity{GroupKind: helmReleaseKind, Namespace: labels[manifest.HelmReleaseNamespaceLabel], Name: name}
	}
	if name := labels[manifest.FluxNameLabel]; name != "" {
		return manifest.Identity{GroupKind: kustomizationKind, Namespace: labels[manifest.FluxNamespaceLabel], Name: name}
	}
	// Argo CD writes "application:group/kind:namespace/name", and the application may be "namespace_name".
	application, _, _ := strings.Cut(record.Annotations[manifest.ArgoTrackingAnnotation], ":")
	application = cmp.Or(application, labels[manifest.ArgoInstanceLabel], labels[manifest.InstanceLabel])
	if namespace, name, hasNamespace := strings.Cut(application, "_"); hasNamespace {
		return manifest.Identity{GroupKind: applicationKind, Namespace: namespace, Name: name}
	}
	return manifest.Identity{GroupKind: applicationKind, Name: application}
}

// deliveries knows which objects of a folder Flux and Argo CD will apply again. The zero value knows of none.
type deliveries struct {
	folder   objectSet
	live     export.ListedObjects
	selected sets.Set[manifest.Identity]
	// needed are the Secrets that sources and Kustomizations refer to, and the deliverers of objects that control outside resources.
	needed sets.Set[manifest.Identity]
	// applications finds an Application by its name alone.
	applications map[string]manifest.Identity
	// helmReleases has the HelmRelease behind each Helm release, under the release's namespace and under the HelmRelease's own,
	// either of which may hold the records.
	helmReleases map[types.NamespacedName]manifest.Identity
}

func newDeliveries(folder objectSet, selected []export.FolderObject, live export.ListedObjects) deliveries {
	d := deliveries{
		folder: folder, live: live, selected: sets.New[manifest.Identity](), needed: sets.New[manifest.Identity](),
		applications: map[string]manifest.Identity{}, helmReleases: map[types.NamespacedName]manifest.Identity{},
	}
	for _, o := range selected {
		d.selected.Insert(o.Identity)
	}
	for id, o := range folder {
		if strings.HasSuffix(id.Group, ".toolkit.fluxcd.io") {
			for _, pointer := range []string{"/spec/secretRef/name", "/spec/certSecretRef/name", "/spec/decryption/secretRef/name"} {
				name, _ := manifest.LookUp(o.Fields(), pointer).(string)
				d.needed.Insert(manifest.Identity{GroupKind: secretKind, Namespace: id.Namespace, Name: name})
			}
		}
		if id.GroupKind == applicationKind {
			d.applications[id.Name] = id
		}
		if deliverer := delivererOf(o.Record); deliverer.GroupKind == helmReleaseKind {
			release := installedBy(o.Fields())
			d.helmReleases[release] = deliverer
			d.helmReleases[types.NamespacedName{Namespace: deliverer.Namespace, Name: release.Name}] = deliverer
		}
	}
	for _, o := range folder {
		if controlsOutsideResource(o) {
			d.needed.Insert(d.delivererOf(o))
		}
	}
	return d
}

// reason says in words for the plan that an object will be applied again, or returns "" if the restore has to bring it back.
func (d deliveries) reason(o export.FolderObject) string {
	if d.folder == nil || d.needed.Has(o.Identity) || isNeededAnyway(o) {
		return ""
	}
	deliverer := d.delivererOf(o)
	// A deliverer of outside resources may come back paused.
	if !d.applies(deliverer) || d.needed.Has(deliverer) || d.deliversItself(o) {
		return ""
	}
	return phrase.Line(deliverer.String()) + " applies it again"
}

func (d deliveries) delivererOf(o export.FolderObject) manifest.Identity {
	// With its records, a HelmRelease would count as installed, and would not bring back its objects.
	if release, isRecord := helmReleaseOf(o); isRecord {
		return d.helmReleases[release]
	}
	deliverer := delivererOf(o.Record)
	if deliverer.GroupKind == applicationKind && deliverer.Namespace == "" {
		return d.applications[deliverer.Name]
	}
	return deliverer
}

// applies reports whether a deliverer will be on the cluster, and will apply its objects without being asked to.
func (d deliveries) applies(id manifest.Identity) bool {
	var fields manifest.Fields
	if existing, _ := d.live.Find(id); existing != nil {
		// A HelmRelease that is installed already does not look for missing objects.
		if id.GroupKind == helmReleaseKind {
			return false
		}
		fields, _ = manifest.Parse(existing.YAML.Bytes())
	} else if o, inFolder := d.folder[id]; inFolder && d.selected.Has(id) && !o.Record.Deleting {
		fields = o.Fields()
	}
	spec := manifest.Get[manifest.Fields](fields, "spec")
	if id.GroupKind == applicationKind {
		automated := manifest.Get[manifest.Fields](spec, "syncPolicy", "automated")
		return automated != nil && automated["enabled"] != false
	}
	return spec != nil && spec["suspend"] != true && spec["kubeConfig"] == nil
}

// deliversItself reports whether an object is a deliverer that nothing but its own deliveries would bring back, as is the
// Kustomization that flux bootstrap creates.
func (d deliveries) deliversItself(o export.FolderObject) bool {
	visited := sets.New[manifest.Identity]()
	for id := d.delivererOf(o); id.Name != "" && !visited.Has(id); id = d.delivererOf(d.folder[id]) {
		if id == o.Identity {
			return true
		}
		visited.Insert(id)
	}
	return false
}

// isNeededAnyway reports whether a delivered object has to be restored all the same. Either Flux and Argo CD cannot start
// without it, or applying it again would not bring back its disk, its outside resource or its generated password.
func isNeededAnyway(o export.FolderObject) bool {
	if _, isRecord := helmReleaseOf(o); isRecord {
		return false
	}
	isBootstrap := slices.Contains([]string{"flux", "argocd"}, o.Labels["app.kubernetes.io/part-of"]) ||
		o.Labels["argocd.argoproj.io/secret-type"] != "" || o.Group == "source.toolkit.fluxcd.io" || o.GroupKind.String() == "AppProject.argoproj.io"
	// An operator may have copied its parent's marks to a generated object.
	mayBeGenerated := o.Record.Generated || o.GroupKind == secretKind && delivererOf(o.Record).GroupKind == helmReleaseKind
	hasOwnStatus := o.Record.Status != nil && o.GroupKind != kustomizationKind
	return isBootstrap || mayBeGenerated || hasOwnStatus || o.GroupKind == claimKind || o.GroupKind == volumeKind ||
		controlsOutsideResource(o)
}
