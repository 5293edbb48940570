package spoke

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/spoke/manifest"
)

var (
	fluxKustomizations  = schema.GroupVersionResource{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Resource: "kustomizations"}
	fluxGitRepositories = schema.GroupVersionResource{Group: "source.toolkit.fluxcd.io", Version: "v1", Resource: "gitrepositories"}
)

// FluxCommit returns the oldest commit from which a Flux Kustomization may still apply objects. The commit is "" if the
// source is no GitRepository, or has no commit yet. exists is false if the Kustomization or its GitRepository is missing.
func (c *Cluster) FluxCommit(ctx context.Context, clusterID string, name types.NamespacedName) (commit string, exists bool, _ error) {
	kustomization, err := c.find(ctx, clusterID, ObjectRef{fluxKustomizations, name}, runtime.ContentTypeJSON)
	if kustomization == nil {
		return "", false, err
	}
	ref := manifest.Get[manifest.Fields](kustomization, "spec", "sourceRef")
	if ref["kind"] != "GitRepository" {
		return "", true, nil
	}
	// A reconciliation that is under way still has the files with which it began.
	isReconciling := slices.ContainsFunc(manifest.MapsAt(kustomization, "status", "conditions"), func(condition manifest.Fields) bool {
		return condition["type"] == "Reconciling" && condition["status"] == "True" && condition["reason"] == "Progressing"
	})
	if isReconciling {
		return commitOfRevision(manifest.Get[string](kustomization, "status", "lastAttemptedRevision")), true, nil
	}
	name = types.NamespacedName{Namespace: cmp.Or(manifest.Get[string](ref, "namespace"), name.Namespace), Name: manifest.Get[string](ref, "name")}
	repository, err := c.find(ctx, clusterID, ObjectRef{fluxGitRepositories, name}, runtime.ContentTypeJSON)
	return commitOfRevision(manifest.Get[string](repository, "status", "artifact", "revision")), repository != nil, err
}

// commitOfRevision returns the commit in a revision such as main@sha1:5394cb7f.
func commitOfRevision(revision string) string {
	return revision[strings.LastIndexByte(revision, ':')+1:]
}
