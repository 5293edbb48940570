//go:build linux

package chaos

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/test/chaos/check"
	"tideway.dev/tideway/test/fleet"
)

type step func(*run, *spoke)

var workload = slices.Concat(
	slices.Repeat([]step{(*run).put}, 22), slices.Repeat([]step{(*run).delete}, 6), slices.Repeat([]step{(*run).recreate}, 5),
	[]step{(*run).relabel, (*run).relabel, (*run).redefine, (*run).changeRule, (*run).tighten, (*run).commitByHand, (*run).commitByHand},
)

// place is where an object is, or may be.
type place struct {
	*spoke
	kind            kind
	namespace, name string
}

func (p place) String() string {
	return strings.Join([]string{p.spoke.name, p.namespace, p.kind.Resource, p.name}, "/")
}

func (p place) client() dynamic.ResourceInterface {
	return p.dynamic.Resource(p.kind.GroupVersionResource).Namespace(p.namespace)
}

func (r *run) somewhere(s *spoke) place {
	k := pick(r, configMaps, configMaps, secrets, widgets)
	return place{s, k, pick(r, open, open, moving, closing, denied), fmt.Sprint("object-", r.random.IntN(k.names))}
}

func (r *run) put(s *spoke) { r.write(r.somewhere(s), "") }

func (r *run) delete(s *spoke) { r.remove(r.somewhere(s)) }

func (r *run) recreate(s *spoke) {
	p := r.somewhere(s)
	r.remove(p)
	r.write(p, "")
}

// write creates or edits an object. Without its definition, it does nothing.
func (r *run) write(p place, suffix string) {
	r.serial++
	value := fmt.Sprint("value-", r.serial, suffix)
	if p.namespace == denied || p.namespace == closing && r.knowsOfClosing(p.spoke) {
		value = check.Denied + value
	}
	stored := value
	if p.kind == secrets {
		stored = base64.StdEncoding.EncodeToString([]byte(check.Secret + value))
	}
	object, err := p.client().Get(r.ctx, p.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object = &unstructured.Unstructured{}
		object.SetGroupVersionKind(p.kind.GroupVersion().WithKind(p.kind.name))
		object.SetName(p.name)
		object.SetLabels(map[string]string{check.Life: fmt.Sprint("life-", r.serial)})
	} else {
		r.must(err)
	}
	// A label is not encrypted, so it shows which state a Secret's file has.
	object.SetLabels(map[string]string{check.Life: object.GetLabels()[check.Life], "value": value})
	r.must(unstructured.SetNestedField(object.Object, stored, "data", "value"))
	if object.GetUID() == "" {
		_, err = p.client().Create(r.ctx, object, metav1.CreateOptions{})
	} else {
		_, err = p.client().Update(r.ctx, object, metav1.UpdateOptions{})
	}
	r.must(client.IgnoreNotFound(err))
	if err == nil {
		r.note("write %s: %s, %s", p, object.GetLabels()[check.Life], value)
	}
}

func (r *run) remove(p place) {
	object, err := p.client().Get(r.ctx, p.name, metav1.GetOptions{})
	r.must(client.IgnoreNotFound(err))
	if err == nil {
		r.ends(object.GetLabels()[check.Life], time.Now())
		r.must(p.client().Delete(r.ctx, p.name, metav1.DeleteOptions{}))
		r.note("delete %s", p)
	}
}

// ends keeps the first time, since a restore can bring an object back.
func (r *run) ends(life string, at time.Time) {
	if _, ok := r.ledger.Ended[life]; !ok {
		r.ledger.Ended[life] = at
	}
}

// each visits the workload's objects.
func (r *run) each(s *spoke, kinds []kind, visit func(kind, metav1.Object)) {
	for _, k := range kinds {
		var list *unstructured.UnstructuredList
		// A server that has just started may not serve its definitions yet.
		r.must(fleet.Poll(r.ctx, func() (err error) {
			if k == widgets && !r.defined(s) {
				list = &unstructured.UnstructuredList{}
				return nil
			}
			list, err = s.dynamic.Resource(k.GroupVersionResource).List(r.ctx, metav1.ListOptions{LabelSelector: check.Life})
			return err
		}))
		for i := range list.Items {
			visit(k, &list.Items[i])
		}
	}
}

func (r *run) relabel(s *spoke) {
	mirror := pick(r, true, false)
	r.label(s, moving, mirror)
	r.note("label %s/%s: %t", s.name, moving, mirror)
}

func (r *run) changeRule(s *spoke) {
	r.selectKinds(s, pick(r, kinds, kinds, kinds[:1], kinds[:2], kinds[1:]))
	r.note("the rule of %s selects %v", s.name, s.selected)
}

func (r *run) tighten(s *spoke) {
	if target := s.target(); s.closedAt == 0 {
		r.patch(r.cluster, target, `{"spec": {"allowedSourceNamespaces": {"selector": {"matchExpressions":
			[{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [%q]}]}}}}`, closing)
		s.closedAt = target.Generation
		r.note("the policy of %s denies %s", s.name, closing)
	}
}

// knowsOfClosing reports whether a hub has said that it has taken the tighter policy.
func (r *run) knowsOfClosing(s *spoke) bool {
	target := s.target()
	r.must(r.cluster.Client.Get(r.ctx, client.ObjectKeyFromObject(target), target))
	return s.closedAt > 0 && target.Status.ObservedGeneration >= s.closedAt
}

func definition() *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: widgets.GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: widgets.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: widgets.Resource, Kind: widgets.name},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: widgets.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}

func (r *run) defined(s *spoke) bool {
	err := s.Client.Get(r.ctx, client.ObjectKeyFromObject(definition()), definition())
	r.must(client.IgnoreNotFound(err))
	return err == nil
}

func (r *run) redefine(s *spoke) { r.define(s, !r.defined(s)) }

func (r *run) define(s *spoke, wanted bool) {
	if wanted {
		r.must(client.IgnoreAlreadyExists(s.Client.Create(r.ctx, definition())))
	} else {
		r.each(s, []kind{widgets}, func(_ kind, object metav1.Object) { r.ends(object.GetLabels()[check.Life], time.Now()) })
		r.must(s.Client.Delete(r.ctx, definition()))
	}
	r.must(fleet.Poll(r.ctx, func() error {
		if _, err := s.dynamic.Resource(widgets.GroupVersionResource).List(r.ctx, metav1.ListOptions{}); r.defined(s) != wanted || (err == nil) != wanted {
			return errors.Join(errors.New("the definition has not come or gone"), err)
		}
		return nil
	}))
	r.note("%s has widgets: %t", s.name, wanted)
}

// commitByHand adds a file beside the mirrors, or in one.
func (r *run) commitByHand(s *spoke) { r.commit(pick(r, "", s.name+"/")) }

// commit does nothing if the branch moves meanwhile. The Git server's handlers call it too.
func (r *run) commit(dir string) {
	r.mu.Lock()
	file := fmt.Sprint(dir, "note-", time.Now().UnixNano(), ".txt")
	stream := "commit refs/heads/main\nmark :1\ncommitter Someone <someone@example.com> now\ndata 7\nBy hand\n"
	if tip, err := fleet.Git(r.ctx, r.repo.Dir, "rev-parse", "--verify", "main"); err == nil {
		stream += "from " + tip
	}
	cmd := exec.CommandContext(r.ctx, "git", "-C", r.repo.Dir, "fast-import", "--quiet", "--date-format=now")
	cmd.Env, cmd.Stdin = fleet.GitEnv(), strings.NewReader(stream+"M 644 inline "+file+"\ndata 4\nnote\n\nget-mark :1\n")
	id, err := cmd.Output()
	if err == nil {
		r.ledger.Foreign[strings.TrimSpace(string(id))] = file
	}
	r.mu.Unlock()
	r.note("someone commits %s: %.7s, error %v", file, id, err)
}
