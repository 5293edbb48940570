package spoke

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsTypeGone reports whether the cluster with the given ID has no objects of a type that its catalog lacks, and cannot have any.
//
// That takes two answers: the type's API version does not list the kind, and no CustomResourceDefinition has the type's name.
// A server that is still starting answers the first request with 503. A definition that serves no version keeps its objects.
// If the credentials may not read definitions, the type does not count as gone.
func (c *Cluster) IsTypeGone(ctx context.Context, clusterID string, t Type) (bool, error) {
	// The type comes from a document in Git, and becomes part of the URLs.
	if !wellFormed(t) || t.Group == "" {
		return false, nil
	}
	ctx, release := mergeContexts(ctx, c.ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := c.verifiedConnection(ctx, clusterID)
	if err != nil {
		return false, err
	}

	var served metav1.APIResourceList
	body, err := conn.get("/apis", t.Group, t.Version).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &served)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return false, err
	}
	if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == t.Kind }) {
		return false, nil
	}
	_, err = conn.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", t.String()).DoRaw(withMeter(ctx, newObjectMeter()))
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return apierrors.IsNotFound(err), nil
	}
	return false, err
}
