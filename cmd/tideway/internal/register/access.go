package register

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// accountLabel is on the ServiceAccount, roles and bindings that tideway join creates on a spoke. Its value is the ServiceAccount's name.
const accountLabel = "tideway.dev/account"

// accessAnnotation, on a cluster's Secret on the hub, holds the SpokeAccess of the last join or invite as JSON.
const accessAnnotation = "tideway.dev/access"

// SpokeAccess is what the hub may do on a spoke. A nil field means that the flag was not given:
// the field then keeps the value of the previous registration, so that joining again never widens the access by accident.
type SpokeAccess struct {
	// Namespaces are the only namespaces that the hub may read. If there are none, the hub may read the whole cluster.
	Namespaces []string `json:"namespaces"`
	// Secrets lets the hub read Secrets.
	Secrets *bool `json:"secrets"`
	// Write lets the hub write everything that it may read.
	Write *bool `json:"write"`
	// Deliver are the namespaces whose ServiceAccounts the hub may impersonate to apply releases.
	Deliver []string `json:"deliver"`
	// Wavefront lets the hub watch Flux's objects and the health of what Flux applies, and pin Flux's sources.
	Wavefront *bool `json:"wavefront"`
}

// withDefaults fills each nil field from the access that an earlier registration has stored in secret.
// Without a stored value, the hub may read the whole cluster except for Secrets, and nothing more.
// The other methods need the pointer fields to be filled.
func (a SpokeAccess) withDefaults(secret *corev1.Secret) SpokeAccess {
	var earlier SpokeAccess
	_ = json.Unmarshal([]byte(secret.Annotations[accessAnnotation]), &earlier)
	if a.Namespaces == nil {
		a.Namespaces = earlier.Namespaces
	}
	if a.Deliver == nil {
		a.Deliver = earlier.Deliver
	}
	a.Secrets = cmp.Or(a.Secrets, earlier.Secrets, new(false))
	a.Write = cmp.Or(a.Write, earlier.Write, new(false))
	a.Wavefront = cmp.Or(a.Wavefront, earlier.Wavefront, new(false))
	return a
}

func (a SpokeAccess) storeIn(secret *corev1.Secret) {
	text, _ := json.Marshal(a)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, accessAnnotation, string(text))
}

// String describes the access to the user, in whole sentences.
func (a SpokeAccess) String() string {
	verb, where, what := "read", "the whole cluster", "but for Secrets"
	if *a.Write {
		verb = "read and write"
	}
	if len(a.Namespaces) > 0 {
		where = strings.Join(a.Namespaces, ", ")
	}
	if *a.Secrets {
		what = "Secrets included"
	}
	text := fmt.Sprintf("The hub may %s %s, %s.", verb, where, what)
	if len(a.Deliver) > 0 {
		text += fmt.Sprintf(" It may deliver as the ServiceAccounts in %s.", strings.Join(a.Deliver, ", "))
	}
	if *a.Wavefront {
		text += " It may change the GitRepositories and OCIRepositories of Flux, and read the objects that have health in every namespace."
	}
	return text
}

// coreResources are the resources of the core group that the hub may list without --secrets.
// They are named one by one, because RBAC cannot express "everything except Secrets".
var coreResources = []string{
	"configmaps", "endpoints", "events", "limitranges", "namespaces", "nodes", "persistentvolumeclaims", "persistentvolumes", "pods",
	"podtemplates", "replicationcontrollers", "resourcequotas", "serviceaccounts", "services",
}

// rules returns the RBAC rules for mirroring. groups are the spoke's API groups other than the core group.
// Read access leaves out "get": the mirror only lists and watches, and "get" would open subresources such as nodes/proxy.
func (a SpokeAccess) rules(groups []string) []rbacv1.PolicyRule {
	verbs := []string{"list", "watch"}
	if *a.Write {
		verbs = append(verbs, "get", "create", "update", "patch", "delete")
	}
	if *a.Secrets {
		return []rbacv1.PolicyRule{{APIGroups: []string{rbacv1.APIGroupAll}, Resources: []string{rbacv1.ResourceAll}, Verbs: verbs}}
	}
	return []rbacv1.PolicyRule{
		{APIGroups: []string{corev1.GroupName}, Resources: coreResources, Verbs: verbs},
		{APIGroups: groups, Resources: []string{rbacv1.ResourceAll}, Verbs: verbs},
	}
}

// rbacObjects returns the roles and bindings that give a ServiceAccount this access, each role before its bindings.
// customWithHealth are the spoke's custom resources whose health a Wavefront reads.
func (a SpokeAccess) rbacObjects(account client.ObjectKey, groups []string, customWithHealth ...schema.GroupResource) []client.Object {
	named := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{accountLabel: account.Name}}
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}}
	ref := func(kind, name string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
	}
	get := []string{"get"}
	// The renewal role lets the hub request new tokens for its own ServiceAccount.
	renewal := account.Name + ":renewal"
	// The identity role lets the hub get the cluster's id and its CRDs, even if it may mirror only some namespaces.
	identity := account.Name + ":identity"
	objects := []client.Object{
		&rbacv1.Role{ObjectMeta: named(account.Namespace, renewal), Rules: []rbacv1.PolicyRule{
			{
				APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"},
				ResourceNames: []string{account.Name}, Verbs: []string{"create"},
			},
		}},
		&rbacv1.RoleBinding{ObjectMeta: named(account.Namespace, renewal), Subjects: subjects, RoleRef: ref("Role", renewal)},
		&rbacv1.ClusterRole{ObjectMeta: named("", identity), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"namespaces"}, ResourceNames: []string{metav1.NamespaceSystem}, Verbs: get},
			{APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, Verbs: get},
		}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: named("", identity), Subjects: subjects, RoleRef: ref("ClusterRole", identity)},
		&rbacv1.ClusterRole{ObjectMeta: named("", account.Name), Rules: a.rules(groups)},
	}
	if len(a.Deliver) > 0 {
		// The hub applies a release as a tenant's ServiceAccount, and records the release's objects in a ConfigMap as itself.
		deliver := account.Name + ":deliver"
		inventory := named(v1alpha1.InventoryNamespace, account.Name+":inventory")
		objects = append(objects,
			&rbacv1.Role{ObjectMeta: inventory, Rules: []rbacv1.PolicyRule{
				{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "create", "update", "delete"}},
			}},
			&rbacv1.RoleBinding{ObjectMeta: inventory, Subjects: subjects, RoleRef: ref("Role", inventory.Name)},
			&rbacv1.ClusterRole{ObjectMeta: named("", deliver), Rules: []rbacv1.PolicyRule{
				{APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, Verbs: []string{"get", "impersonate"}},
			}})
		for _, namespace := range sets.List(sets.New(a.Deliver...)) {
			objects = append(objects, &rbacv1.RoleBinding{
				ObjectMeta: named(namespace, deliver), Subjects: subjects, RoleRef: ref("ClusterRole", deliver),
			})
		}
	}
	if *a.Wavefront {
		name := account.Name + ":wavefront"
		objects = append(objects,
			&rbacv1.ClusterRole{ObjectMeta: named("", name), Rules: wavefrontRules(customWithHealth)},
			&rbacv1.ClusterRoleBinding{ObjectMeta: named("", name), Subjects: subjects, RoleRef: ref("ClusterRole", name)})
	}
	// The mirroring role is bound for the whole cluster, or in each of the given namespaces.
	mirroring := ref("ClusterRole", account.Name)
	if len(a.Namespaces) == 0 {
		return append(objects, &rbacv1.ClusterRoleBinding{ObjectMeta: named("", account.Name), Subjects: subjects, RoleRef: mirroring})
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(a.Namespaces))) {
		objects = append(objects, &rbacv1.RoleBinding{ObjectMeta: named(namespace, account.Name), Subjects: subjects, RoleRef: mirroring})
	}
	return objects
}

// copyContent copies a role's rules, a binding's subjects or the webhooks from want to stored. Other kinds are left unchanged.
func copyContent(stored, want client.Object) {
	switch want := want.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		stored.(*admissionv1.ValidatingWebhookConfiguration).Webhooks = want.Webhooks
	case *rbacv1.Role:
		stored.(*rbacv1.Role).Rules = want.Rules
	case *rbacv1.ClusterRole:
		stored.(*rbacv1.ClusterRole).Rules = want.Rules
	case *rbacv1.RoleBinding:
		stored.(*rbacv1.RoleBinding).Subjects = want.Subjects
	case *rbacv1.ClusterRoleBinding:
		stored.(*rbacv1.ClusterRoleBinding).Subjects = want.Subjects
	}
}
