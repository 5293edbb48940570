package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"tideway.dev/tideway/internal/phrase"
)

// kinds discovers only the groups that a release uses. Unlike the usual mappers, it asks again for a kind that it
// has not found, since the release may have defined it meanwhile, and its requests end with their context.
type kinds struct {
	rest   *rest.RESTClient
	mapper *apimeta.DefaultRESTMapper
	// namespaced has the kinds that are served.
	namespaced map[schema.GroupVersionKind]bool
}

func newKinds(config *rest.Config, httpClient *http.Client) (*kinds, error) {
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), httpClient)
	return &kinds{rest: client, mapper: apimeta.NewDefaultRESTMapper(nil), namespaced: map[schema.GroupVersionKind]bool{}}, err
}

// serves is false only if the cluster says so.
func (k *kinds) serves(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	if _, known := k.namespaced[kind]; known {
		return true, nil
	}
	list, err := discover[metav1.APIResourceList](ctx, k, kind.GroupVersion())
	for _, resource := range list.APIResources {
		if strings.Contains(resource.Name, "/") {
			continue
		}
		found, plural, scope := kind.GroupVersion().WithKind(resource.Kind), kind.GroupVersion().WithResource(resource.Name), apimeta.RESTScopeRoot
		k.namespaced[found] = resource.Namespaced
		if resource.Namespaced {
			scope = apimeta.RESTScopeNamespace
		}
		k.mapper.AddSpecific(found, plural, plural, scope)
	}
	_, known := k.namespaced[kind]
	return known, err
}

// anyVersion returns a kind in its own version or, if that is no longer served, in another.
func (k *kinds) anyVersion(ctx context.Context, kind schema.GroupVersionKind) (_ schema.GroupVersionKind, served bool, err error) {
	served, err = k.serves(ctx, kind)
	if served || err != nil || kind.Group == "" {
		return kind, served, err
	}
	group, err := discover[metav1.APIGroup](ctx, k, schema.GroupVersion{Group: kind.Group})
	for _, version := range group.Versions {
		kind.Version = version.Version
		served, err = k.serves(ctx, kind)
		if served || err != nil {
			break
		}
	}
	return kind, served, err
}

func (k *kinds) allNamespaced(ctx context.Context) (all []schema.GroupVersionKind, _ error) {
	var groups metav1.APIGroupList
	body, err := k.rest.Get().AbsPath("/apis").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err := cmp.Or(err, json.Unmarshal(body, &groups)); err != nil {
		return nil, fmt.Errorf("discover the API groups: %s", phrase.Cause(err))
	}
	groups.Groups = append(groups.Groups, metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}})
	seen := map[schema.GroupKind]bool{}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			at := schema.GroupVersion{Group: group.Name, Version: version.Version}
			list, err := discover[metav1.APIResourceList](ctx, k, at)
			if err != nil {
				return nil, err
			}
			for _, r := range list.APIResources {
				if kind := at.WithKind(r.Kind); r.Namespaced && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") && !seen[kind.GroupKind()] {
					all, seen[kind.GroupKind()] = append(all, kind), true
				}
			}
		}
	}
	return all, nil
}

// discover returns the zero T for what is not served.
func discover[T any](ctx context.Context, k *kinds, at schema.GroupVersion) (found T, _ error) {
	root := "/apis"
	if at.Group == "" {
		root = "/api"
	}
	body, err := k.rest.Get().AbsPath(root, at.Group, at.Version).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &found)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return found, fmt.Errorf("discover %s: %s", path.Join(at.Group, at.Version), phrase.Cause(err))
	}
	return found, nil
}
