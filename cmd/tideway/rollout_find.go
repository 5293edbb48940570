package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rolloutview"
	"tideway.dev/tideway/internal/phrase"
)

// rolloutFinder finds the rollout that a command's argument names, with the user's own rights.
type rolloutFinder struct {
	hub       client.Reader
	namespace string
	// namespaceGiven is true if the user has passed -n, and so may not mean a Wavefront.
	namespaceGiven bool
}

// find returns the rollout for an argument, which is KIND/NAME, NAME or empty.
func (f rolloutFinder) find(ctx context.Context, argument string) (rolloutview.View, error) {
	kind, name, hasKind := strings.Cut(argument, "/")
	switch {
	case hasKind:
		return f.findOfKind(ctx, kind, name)
	case argument != "":
		return f.findByName(ctx, argument)
	default:
		return f.findOnly(ctx)
	}
}

func (f rolloutFinder) findOfKind(ctx context.Context, kind, name string) (rolloutview.View, error) {
	var object client.Object
	switch strings.TrimSuffix(strings.ToLower(kind), "."+v1alpha1.GroupVersion.Group) {
	case "wavefront", "wavefronts":
		object = &v1alpha1.Wavefront{}
	case "bundlerelease", "bundlereleases", "bundle", "bundles":
		object = &v1alpha1.BundleRelease{}
	case "blueprint", "blueprints":
		object = &v1alpha1.Blueprint{}
	default:
		return rolloutview.View{}, fmt.Errorf("%q is no kind of rollout: use wavefront, bundlerelease or blueprint, and -n for a namespace", kind)
	}
	if name == "" {
		return rolloutview.View{}, fmt.Errorf("give a name after %s/", kind)
	}
	if err := f.get(ctx, name, object); err != nil {
		return rolloutview.View{}, err
	}
	v, hasRollout := rolloutview.Of(object)
	if !hasRollout {
		return v, fmt.Errorf("the Blueprint %s/%s is for one cluster, and so has no rollout: name a Blueprint with a clusterSelector",
			f.namespace, name)
	}
	return v, nil
}

func (f rolloutFinder) get(ctx context.Context, name string, object client.Object) error {
	key := client.ObjectKey{Namespace: f.namespace, Name: name}
	if _, isClusterScoped := object.(*v1alpha1.Wavefront); isClusterScoped {
		key.Namespace = ""
	}
	return f.hub.Get(ctx, key, object)
}

// findByName looks for a name among the kinds that the user may read. A Wavefront wins, unless the user has passed -n.
func (f rolloutFinder) findByName(ctx context.Context, name string) (rolloutview.View, error) {
	var found []rolloutview.View
	for _, object := range []client.Object{&v1alpha1.Wavefront{}, &v1alpha1.BundleRelease{}, &v1alpha1.Blueprint{}} {
		err := f.get(ctx, name, object)
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			continue
		}
		if err != nil {
			return rolloutview.View{}, err
		}
		v, hasRollout := rolloutview.Of(object)
		if v.Kind == v1alpha1.WavefrontKind && !f.namespaceGiven {
			return v, nil
		}
		if hasRollout {
			found = append(found, v)
		}
	}
	return f.requireOne(found, " named "+name)
}

// findOnly returns the hub's only Wavefront. If the user sees no Wavefront or has passed -n, it returns the namespace's only rollout.
func (f rolloutFinder) findOnly(ctx context.Context) (rolloutview.View, error) {
	var (
		wavefronts v1alpha1.WavefrontList
		bundles    v1alpha1.BundleReleaseList
		blueprints v1alpha1.BlueprintList
		err        error
	)
	if !f.namespaceGiven {
		err = f.listIfAllowed(ctx, &wavefronts, "")
	}
	if err == nil && len(wavefronts.Items) == 0 {
		err = errors.Join(f.listIfAllowed(ctx, &bundles, f.namespace), f.listIfAllowed(ctx, &blueprints, f.namespace))
	}
	if err != nil {
		return rolloutview.View{}, err
	}
	return f.requireOne(rolloutview.OfLists(wavefronts.Items, bundles.Items, blueprints.Items), "")
}

func (f rolloutFinder) listIfAllowed(ctx context.Context, list client.ObjectList, namespace string) error {
	if err := f.hub.List(ctx, list, client.InNamespace(namespace)); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// requireOne returns the only rollout that was found. qualifier says, for the errors, what was looked for.
func (f rolloutFinder) requireOne(found []rolloutview.View, qualifier string) (rolloutview.View, error) {
	switch len(found) {
	case 0:
		return rolloutview.View{}, fmt.Errorf("there is no rollout%s that you may read: check the name, and the namespace %s", qualifier, f.namespace)
	case 1:
		return found[0], nil
	}
	var names []string
	for _, v := range found {
		names = append(names, strings.ToLower(v.Kind)+"/"+v.Name)
	}
	slices.Sort(names)
	return rolloutview.View{}, fmt.Errorf("there are %d rollouts%s: name one of %s", len(found), qualifier, phrase.List(names, ", "))
}

// findWavefront reads the named Wavefront. If name is empty, the hub has to have exactly one Wavefront, which is returned.
func findWavefront(ctx context.Context, hub client.Reader, name string) (*v1alpha1.Wavefront, error) {
	if name != "" {
		w := &v1alpha1.Wavefront{}
		return w, hub.Get(ctx, client.ObjectKey{Name: name}, w)
	}
	var all v1alpha1.WavefrontList
	if err := hub.List(ctx, &all); err != nil {
		return nil, err
	}
	switch len(all.Items) {
	case 0:
		return nil, errors.New("there is no Wavefront")
	case 1:
		return &all.Items[0], nil
	default:
		return nil, fmt.Errorf("there are %d Wavefronts: name one, such as %s", len(all.Items), all.Items[0].Name)
	}
}
