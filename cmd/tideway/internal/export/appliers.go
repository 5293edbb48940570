package export

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// ListAppliers returns the Flux Kustomizations and the Argo CD Applications of a cluster. If the user may not list a kind in the
// whole cluster, ListAppliers tries the given namespaces, and those in which Flux and Argo CD are usually installed.
func ListAppliers(ctx context.Context, cluster *spoke.DirectClient, namespaces ...string) (folder.Appliers, error) {
	var objects []manifest.Fields
	fromGit := sets.New[manifest.Identity]()
	partial := folder.PartialLists{}
	partial.AddUndiscovered(cluster.Catalog(), func(kind schema.GroupKind) bool {
		_, served := cluster.Catalog().Find(kind.WithVersion(""))
		return served
	})
	for _, t := range cluster.Catalog().ApplierTypes() {
		calls := listCallsFor(t, spoke.Scope{All: true})
		if err := runLists(ctx, cluster, calls, func(string, int, int) {}); err != nil {
			return folder.Appliers{}, err
		}
		if apierrors.IsForbidden(calls[0].err) {
			partial[t.GroupKind()] = spoke.Scope{Names: sets.New[string]()}
			calls = listCallsFor(t, spoke.Only(append([]string{"flux-system", "argocd"}, namespaces...)...))
			if err := runLists(ctx, cluster, calls, func(string, int, int) {}); err != nil {
				return folder.Appliers{}, err
			}
		}
		for _, call := range calls {
			switch {
			case apierrors.IsForbidden(call.err):
			case call.err != nil:
				return folder.Appliers{}, errors.New(call.failure())
			case call.namespace != "":
				partial[t.GroupKind()].Names.Insert(call.namespace)
			}
			for _, object := range call.objects {
				fields := parseLive(object)
				objects = append(objects, fields)
				if spoke.HasOptionsFromGit(object, fields) {
					fromGit.Insert(manifest.Identity{GroupKind: t.GroupKind(), Namespace: object.Namespace, Name: object.Name})
				}
			}
		}
	}
	appliers := folder.AppliersOfCluster(spoke.AppliersIn(objects), partial)
	appliers.FromGit = fromGit
	return appliers, nil
}
