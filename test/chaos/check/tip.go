package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	// Encrypts is true if the GitTarget has an encryption key.
	Encrypts bool
	// Withheld is the GitTarget's status.withheld, and Complete is the status and the reason of that condition, as "False/Reason".
	Withheld int
	Complete string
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
	withheld := 0
	for _, resource := range m.Resources {
		for _, namespace := range m.Namespaces {
			list, err := m.Cluster.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
			if apierrors.IsNotFound(err) {
				// The cluster does not serve this type, so there is nothing to compare its files with.
				continue
			} else if err != nil {
				return err
			}
			dir := path.Join(m.Folder, namespace, resource.Group, resource.Resource)
			m.Followed -= len(list.Items)
			for _, object := range list.Items {
				form := formOf(object, m.Encrypts)
				if form == withheldForm {
					withheld++
				}
				file := path.Join(dir, object.GetName()+form.extension())
				errs = append(errs, c.compare(ctx, file, blobs[file], form, object))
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
	// The status may count more than was found here, because files of earlier rules stay in the folder.
	// Complete gives only one reason, and a rule that names a removed CRD comes first.
	saysIncomplete := m.Complete == "False/CredentialsWithheld" || m.Complete == "False/UnresolvedResources"
	if m.Withheld < withheld || m.Encrypts && m.Withheld > 0 || withheld > 0 && !saysIncomplete {
		errs = append(errs, broken(Converges,
			"%s has %d objects with withheld credentials, its status counts %d, and Complete is %s", m.Folder, withheld, m.Withheld, m.Complete))
	}
	return errors.Join(errs...)
}

func (c *Checker) compare(ctx context.Context, file, blob string, form form, live unstructured.Unstructured) error {
	if blob == "" {
		return broken(Converges, "%s is missing", file)
	}
	stored, err := c.parse(ctx, blob, false)
	written := stored
	if err == nil && form.encrypted() {
		written, err = c.parse(ctx, blob, true)
	}
	if err != nil {
		return broken(Converges, "%s cannot be read: %v", file, err)
	}
	if form == partlyEncryptedForm && !reflect.DeepEqual(harmlessValues(stored), harmlessValues(live)) {
		return broken(Converges, "%s encrypts more than its credentials", file)
	}
	if _, marked := written.GetLabels()[withheldLabel]; marked != (form == withheldForm) {
		return broken(Converges, "%s has the label %s: %t", file, withheldLabel, marked)
	}
	got, want := contentOf(written), contentOf(live)
	if form == withheldForm {
		got, want = mask(got, placeholder), mask(want, Credential)
	}
	if !reflect.DeepEqual(got, want) {
		return broken(Converges, "%s has %v, and the cluster %v", file, got, want)
	}
	return nil
}

// contentOf returns the parts of an object that the workload has written.
func contentOf(object unstructured.Unstructured) any {
	content, labels := maps.Clone(object.Object), object.GetLabels()
	delete(labels, withheldLabel)
	content["metadata"] = fmt.Sprint(object.GetNamespace(), "/", object.GetName(), labels)
	// Opaque is the API server's default type for a Secret, so the file may omit it.
	if content["type"] == "Opaque" {
		delete(content, "type")
	}
	// The API server fills a Deployment with defaults, which the file omits.
	if object.GetKind() == "Deployment" {
		container := containerOf(object)
		content["spec"] = []any{container["image"], container["env"]}
		delete(content, "status")
	}
	return content
}

func (c *Checker) parse(ctx context.Context, blob string, decrypt bool) (object unstructured.Unstructured, _ error) {
	text, err := c.read(ctx, blob, decrypt)
	if err != nil {
		return object, err
	}
	err = yaml.Unmarshal([]byte(text), &object)
	return object, err
}

func (c *Checker) read(ctx context.Context, blob string, decrypt bool) (string, error) {
	key := textKey{blob, decrypt}
	if text, ok := c.texts[key]; ok {
		return text, nil
	}
	text, err := c.git(ctx, "", "cat-file", "blob", blob)
	if err == nil && decrypt {
		text, err = c.run(ctx, text, c.Sops, "decrypt", "--input-type", "yaml", "--output-type", "json")
	}
	if c.texts == nil {
		c.texts = map[textKey]string{}
	}
	if err == nil {
		c.texts[key] = text
	}
	return text, err
}
