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

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/spoke/manifest"
)

var kinds = []string{v1alpha1.ModuleReleaseKind, v1alpha1.ReleaseKind, v1alpha1.BundleReleaseKind, v1alpha1.BlueprintKind}

// Find returns a release by its name, which may start with its kind and a slash.
func Find(ctx context.Context, hub client.Reader, namespace, name string) (client.Object, error) {
	wanted, bare, hasKind := strings.Cut(name, "/")
	if !hasKind {
		bare = name
	}
	var found []*unstructured.Unstructured
	for _, kind := range kinds {
		if hasKind && !strings.EqualFold(strings.TrimSuffix(wanted, "s"), kind) && (wanted != "twr" || kind != v1alpha1.ReleaseKind) {
			continue
		}
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
		if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: bare}, object); client.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err == nil {
			found = append(found, object)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("there is no release or Blueprint %s in the namespace %s", name, namespace)
	case 1:
		return release.Typed(found[0])
	default:
		return nil, fmt.Errorf("several kinds have a %s: name one, as %s/%[1]s", name, strings.ToLower(found[0].GetKind()))
	}
}

// Read returns the releases in a YAML file as the hub would store them, which a dry run tells. It passes over other kinds.
func Read(ctx context.Context, hub client.Client, namespace string, text []byte) (releases []client.Object, _ error) {
	objects, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("read the file: %w", err)
	}
	for _, object := range objects {
		if kind := object.GroupVersionKind(); kind.Group != v1alpha1.GroupVersion.Group || !slices.Contains(kinds, kind.Kind) {
			continue
		}
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		typed, err := dryRun(ctx, hub, &object)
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

// parse returns a file's documents, with its items in the place of a List.
func parse(text []byte) (objects []unstructured.Unstructured, _ error) {
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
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

// dryRun replaces the whole spec, as kubectl apply does with a file that it has applied before.
func dryRun(ctx context.Context, hub client.Client, object *unstructured.Unstructured) (client.Object, error) {
	stored := object.DeepCopy()
	err := hub.Get(ctx, client.ObjectKeyFromObject(object), stored)
	if err == nil {
		stored.Object["spec"] = object.Object["spec"]
		err = hub.Update(ctx, stored, client.DryRunAll, client.FieldValidation("Strict"))
	} else if client.IgnoreNotFound(err) == nil {
		err = hub.Create(ctx, stored, client.DryRunAll, client.FieldValidation("Strict"))
	}
	if err != nil {
		return nil, err
	}
	return release.Typed(stored)
}
