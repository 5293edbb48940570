package export

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// ListAppliers returns the Flux Kustomizations and the Argo CD Applications of a cluster. If the user may not list a kind in the
// whole cluster, ListAppliers tries the given namespaces, and those in which Flux and Argo CD are usually installed.
func ListAppliers(ctx context.Context, cluster *spoke.DirectClient, namespaces ...string) (folder.Appliers, error) {
	var objects []manifest.Fields
	partial := folder.PartialLists{}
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
				objects = append(objects, parseLive(object))
			}
		}
	}
	return folder.AppliersOfCluster(spoke.AppliersIn(objects), partial), nil
}
