package check

import (
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// Mirror describes what a folder in Git must hold: the objects of these resources in these namespaces of a cluster. The folder's
// other files are not checked, because earlier rules may have left them.
type Mirror struct {
	Folder     string
	Cluster    dynamic.Interface
	Namespaces []string
	Resources  []schema.GroupVersionResource
	// Followed is how many objects the hub reports that it mirrors. If that is more than the expected objects, the hub is
	// following objects that it must leave alone.
	Followed int
}

// Tip checks that the tip of the branch has a file for each object and an object for each file, and that their contents match.
func (c *Checker) Tip(ctx context.Context, m Mirror) error {
	listing, _ := c.git(ctx, "", "ls-tree", "-r", "main", "--", m.Folder)
	blobs := map[string]string{}
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		blobs[fields[3]] = fields[2]
	}
	var errs []error
	for _, resource := range m.Resources {
		for _, namespace := range m.Namespaces {
			list, err := m.Cluster.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
			if apierrors.IsNotFound(err) {
				// The cluster does not serve this type, so there is nothing to compare its files with.
				continue
			} else if err != nil {
				return err
			}
			dir, suffix := path.Join(m.Folder, namespace, resource.Group, resource.Resource), ".yaml"
			if resource.Resource == "secrets" {
				suffix = ".sops.yaml"
			}
			m.Followed -= len(list.Items)
			for _, object := range list.Items {
				file := path.Join(dir, object.GetName()+suffix)
				errs = append(errs, c.compare(ctx, file, blobs[file], object))
				delete(blobs, file)
			}
			for file := range blobs {
				if path.Dir(file) == dir {
					errs = append(errs, broken(Converges, "%s has no object", file))
				}
			}
		}
	}
	if m.Followed != 0 {
		errs = append(errs, broken(Converges, "the hub's count of the objects in %s is off by %d", m.Folder, m.Followed))
	}
	return errors.Join(errs...)
}

func (c *Checker) compare(ctx context.Context, file, blob string, live unstructured.Unstructured) error {
	if blob == "" {
		return broken(Converges, "%s is missing", file)
	}
	text, err := c.read(ctx, blob, live.GetKind() == "Secret")
	var written unstructured.Unstructured
	if err == nil {
		err = yaml.Unmarshal([]byte(text), &written)
	}
	if err != nil {
		return broken(Converges, "%s cannot be read: %v", file, err)
	}
	for _, object := range []*unstructured.Unstructured{&written, &live} {
		object.Object["metadata"] = fmt.Sprint(object.GetNamespace(), "/", object.GetName(), object.GetLabels())
		// Opaque is the API server's default type for a Secret, so the file may omit it.
		if object.Object["type"] == "Opaque" {
			delete(object.Object, "type")
		}
	}
	if !reflect.DeepEqual(written, live) {
		return broken(Converges, "%s has %v, and the cluster %v", file, written.Object, live.Object)
	}
	return nil
}

func (c *Checker) read(ctx context.Context, blob string, encrypted bool) (string, error) {
	if text, ok := c.texts[blob]; ok {
		return text, nil
	}
	text, err := c.git(ctx, "", "cat-file", "blob", blob)
	if err == nil && encrypted {
		text, err = c.run(ctx, text, c.Sops, "decrypt", "--input-type", "yaml", "--output-type", "json")
	}
	if c.texts == nil {
		c.texts = map[string]string{}
	}
	if err == nil {
		c.texts[blob] = text
	}
	return text, err
}
