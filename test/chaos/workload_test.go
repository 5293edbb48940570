//go:build linux

package chaos

import (
	"errors"
	"fmt"
	"maps"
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

type workloadStep func(*chaosRun, *spokeState)

// workload holds the steps that a run picks from. A step is repeated to make it more likely.
var workload = slices.Concat(
	slices.Repeat([]workloadStep{(*chaosRun).put}, 22), slices.Repeat([]workloadStep{(*chaosRun).delete}, 6), slices.Repeat([]workloadStep{(*chaosRun).recreate}, 5),
	[]workloadStep{(*chaosRun).relabel, (*chaosRun).relabel, (*chaosRun).toggleWidgetCRD, (*chaosRun).changeRule, (*chaosRun).tighten, (*chaosRun).commitByHand, (*chaosRun).commitByHand},
	slices.Repeat([]workloadStep{(*chaosRun).putDeployment, (*chaosRun).createAndDelete, (*chaosRun).editAndRevert, (*chaosRun).editRole}, 3),
	[]workloadStep{(*chaosRun).mergeByHand, (*chaosRun).mergeByHand},
)

// person is the field manager of the workload's writes. The hub samples no changes of a person's tool.
const person = "kubectl-edit"

// objectRef identifies an object on a spoke. The object need not exist.
type objectRef struct {
	*spokeState
	kind            workloadKind
	namespace, name string
}

func (p objectRef) String() string {
	return strings.Join([]string{p.spokeState.name, p.namespace, p.kind.Resource, p.name}, "/")
}

func (p objectRef) client() dynamic.ResourceInterface {
	return p.dynamic.Resource(p.kind.GroupVersionResource).Namespace(p.namespace)
}

func (r *chaosRun) randomObject(s *spokeState) objectRef {
	k := pick(r, configMaps, configMaps, secrets, widgets)
	return objectRef{s, k, pick(r, open, open, moving, closing, denied), fmt.Sprint("object-", r.random.IntN(k.names))}
}

func (r *chaosRun) put(s *spokeState) { r.write(r.randomObject(s), "") }

func (r *chaosRun) delete(s *spokeState) { r.remove(r.randomObject(s)) }

func (r *chaosRun) recreate(s *spokeState) {
	p := r.randomObject(s)
	r.remove(p)
	r.write(p, "")
}

// write creates or updates an object with a unique value that ends in suffix, and returns that value. It does nothing if the
// object's CRD is not installed.
func (r *chaosRun) write(p objectRef, suffix string) string {
	r.serial++
	value := fmt.Sprint("value-", r.serial, suffix)
	if p.namespace == denied || p.namespace == closing && r.hubSawClosing(p.spokeState) {
		value = check.Denied + value
	}
	r.writeValue(p, value)
	return value
}

func (r *chaosRun) writeValue(p objectRef, value string) {
	content, credential := r.contentOf(p.kind, value)
	object, err := p.client().Get(r.ctx, p.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object = &unstructured.Unstructured{}
		object.SetGroupVersionKind(p.kind.GroupVersion().WithKind(p.kind.name))
		object.SetName(p.name)
		object.SetLabels(map[string]string{check.Life: fmt.Sprint("life-", r.serial)})
	} else {
		r.must(err)
	}
	// Put the value in a label too. Labels are not encrypted, so the label shows which version of a Secret a file holds.
	object.SetLabels(map[string]string{check.Life: object.GetLabels()[check.Life], check.Value: value})
	maps.Copy(object.Object, content)
	if object.GetUID() == "" {
		_, err = p.client().Create(r.ctx, object, metav1.CreateOptions{FieldManager: person})
	} else {
		_, err = p.client().Update(r.ctx, object, metav1.UpdateOptions{FieldManager: person})
	}
	r.must(client.IgnoreNotFound(err))
	if err == nil {
		r.logEvent("write %s: %s, %s %s", p, object.GetLabels()[check.Life], value, credential)
	}
}

func (r *chaosRun) remove(p objectRef) {
	object, err := p.client().Get(r.ctx, p.name, metav1.GetOptions{})
	r.must(client.IgnoreNotFound(err))
	if err == nil {
		r.recordDeletion(object.GetLabels()[check.Life], time.Now())
		r.must(p.client().Delete(r.ctx, p.name, metav1.DeleteOptions{}))
		r.logEvent("delete %s", p)
	}
}

// recordDeletion records when the object with this lifetime label was deleted. It keeps the first time, because restoring etcd
// can bring an object back.
func (r *chaosRun) recordDeletion(life string, at time.Time) {
	if _, ok := r.ledger.Ended[life]; !ok {
		r.ledger.Ended[life] = at
	}
}

// forEachObject calls visit for each of the workload's objects of these kinds on the spoke.
func (r *chaosRun) forEachObject(s *spokeState, kinds []workloadKind, visit func(workloadKind, metav1.Object)) {
	for _, k := range kinds {
		var list *unstructured.UnstructuredList
		// Retry, because an API server that has just started may not serve its CRDs yet.
		r.must(fleet.Poll(r.ctx, func() (err error) {
			if k == widgets && !r.hasWidgetCRD(s) {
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

func (r *chaosRun) relabel(s *spokeState) {
	mirror := pick(r, true, false)
	r.label(s, moving, mirror)
	r.logEvent("label %s/%s: %t", s.name, moving, mirror)
}

func (r *chaosRun) changeRule(s *spokeState) {
	r.selectKinds(s, pick(r, kinds, kinds, kinds[:1], kinds[:2], kinds[1:]))
	r.logEvent("the rule of %s selects %v", s.name, s.selected)
}

// tighten excludes the namespace "closing" from the GitTarget for the rest of the run.
func (r *chaosRun) tighten(s *spokeState) {
	if target := s.target(); s.closedAt == 0 {
		r.patch(r.cluster, target, `{"spec": {"allowedSourceNamespaces": {"selector": {"matchExpressions":
			[{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [%q]}]}}}}`, closing)
		s.closedAt = target.Generation
		r.logEvent("the policy of %s denies %s", s.name, closing)
	}
}

// hubSawClosing reports whether the GitTarget's status shows that a hub has observed the exclusion of the namespace "closing".
func (r *chaosRun) hubSawClosing(s *spokeState) bool {
	return s.closedAt > 0 && r.currentTarget(s).Status.ObservedGeneration >= s.closedAt
}

func widgetCRD() *apiextensionsv1.CustomResourceDefinition {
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

func (r *chaosRun) hasWidgetCRD(s *spokeState) bool {
	err := s.Client.Get(r.ctx, client.ObjectKeyFromObject(widgetCRD()), widgetCRD())
	r.must(client.IgnoreNotFound(err))
	return err == nil
}

func (r *chaosRun) toggleWidgetCRD(s *spokeState) { r.setWidgetCRD(s, !r.hasWidgetCRD(s)) }

// setWidgetCRD installs or deletes the CRD of widgets, and waits until the API server reflects the change.
func (r *chaosRun) setWidgetCRD(s *spokeState, wanted bool) {
	if wanted {
		r.must(client.IgnoreAlreadyExists(s.Client.Create(r.ctx, widgetCRD())))
	} else {
		r.forEachObject(s, []workloadKind{widgets}, func(_ workloadKind, object metav1.Object) {
			r.recordDeletion(object.GetLabels()[check.Life], time.Now())
		})
		r.must(s.Client.Delete(r.ctx, widgetCRD()))
	}
	r.must(fleet.Poll(r.ctx, func() error {
		if _, err := s.dynamic.Resource(widgets.GroupVersionResource).List(r.ctx, metav1.ListOptions{}); r.hasWidgetCRD(s) != wanted || (err == nil) != wanted {
			return errors.Join(errors.New("the definition has not come or gone"), err)
		}
		return nil
	}))
	r.logEvent("%s has widgets: %t", s.name, wanted)
}

// commitByHand commits a file as another writer, either at the root of the repository or in the spoke's folder.
func (r *chaosRun) commitByHand(s *spokeState) { r.commit(pick(r, "", s.name+"/")) }

// commit adds a file under dir as another writer, and records the commit in the ledger. It does nothing if the branch moves
// meanwhile. The Git server's handlers also call it, so it holds r.mu.
func (r *chaosRun) commit(dir string) {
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
	r.logEvent("someone commits %s: %.7s, error %v", file, id, err)
}
