package plan

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/spoke/manifest"
)

// plannableKinds are the kinds that have a plan.
var plannableKinds = []string{v1alpha1.ModuleReleaseKind, v1alpha1.ReleaseKind, v1alpha1.BundleReleaseKind, v1alpha1.BlueprintKind}

// Find returns the release or Blueprint on the hub that has the given name. The name may be NAME or KIND/NAME.
func Find(ctx context.Context, hub client.Reader, namespace, name string) (client.Object, error) {
	kinds, objectName := splitKindAndName(name)
	var found []*unstructured.Unstructured
	for _, kind := range kinds {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
		err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: objectName}, object)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, object)
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("there is no release or Blueprint %s in the namespace %s", name, namespace)
	case 1:
		return release.ToTyped(found[0])
	default:
		return nil, fmt.Errorf("objects of several kinds are named %s: give the kind too, as in %s/%[1]s", name, strings.ToLower(found[0].GetKind()))
	}
}

// splitKindAndName returns the kinds that NAME or KIND/NAME may refer to, and the name without the kind.
// As with kubectl, KIND may be in any case, in the plural, or the short name twr for a Release.
func splitKindAndName(argument string) (kinds []string, name string) {
	given, name, hasKind := strings.Cut(argument, "/")
	if !hasKind {
		return plannableKinds, argument
	}
	if given == "twr" {
		return []string{v1alpha1.ReleaseKind}, name
	}
	for _, kind := range plannableKinds {
		if strings.EqualFold(strings.TrimSuffix(given, "s"), kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, name
}

// Read returns the releases and Blueprints in a YAML file, and skips objects of other kinds. Each is sent to the hub as a dry run,
// so that it comes back validated and with its defaults. namespace is for the objects that name none.
func Read(ctx context.Context, hub client.Client, namespace string, text []byte) ([]client.Object, error) {
	objects, err := parseDocuments(text)
	if err != nil {
		return nil, fmt.Errorf("read the file: %w", err)
	}
	var releases []client.Object
	for _, object := range objects {
		if kind := object.GroupVersionKind(); kind.Group != v1alpha1.GroupVersion.Group || !slices.Contains(plannableKinds, kind.Kind) {
			continue
		}
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		typed, err := dryRunOnHub(ctx, hub, &object)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		releases = append(releases, typed)
	}
	if len(releases) == 0 {
		return nil, errors.New("the file has no ModuleRelease, Release, BundleRelease or Blueprint")
	}
	return releases, nil
}

// parseDocuments returns the objects in a YAML file. A List is replaced by its items.
func parseDocuments(text []byte) ([]unstructured.Unstructured, error) {
	var objects []unstructured.Unstructured
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		document, err = yaml.YAMLToJSONStrict(document)
		if err != nil {
			return nil, err
		}
		fields, err := manifest.Decode(document)
		if err != nil {
			return nil, err
		}
		object := unstructured.Unstructured{Object: fields}
		if !object.IsList() {
			objects = append(objects, object)
			continue
		}
		list, err := object.ToList()
		if err != nil {
			return nil, err
		}
		objects = append(objects, list.Items...)
	}
}

// dryRunOnHub returns an object as the hub would store it. If the object exists, its whole spec is replaced, as kubectl apply
// does with a file that it has applied before.
func dryRunOnHub(ctx context.Context, hub client.Client, object *unstructured.Unstructured) (client.Object, error) {
	stored := object.DeepCopy()
	err := hub.Get(ctx, client.ObjectKeyFromObject(object), stored)
	if err == nil {
		stored.Object["spec"] = object.Object["spec"]
		err = hub.Update(ctx, stored, client.DryRunAll, client.FieldValidation("Strict"))
	} else if apierrors.IsNotFound(err) {
		err = hub.Create(ctx, stored, client.DryRunAll, client.FieldValidation("Strict"))
	}
	if err != nil {
		return nil, err
	}
	return release.ToTyped(stored)
}
