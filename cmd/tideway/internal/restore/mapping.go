package restore

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/apply/order"
	"tideway.dev/tideway/spoke/manifest"
)

// Mapping gives namespaces and storage classes other names, for a cluster that differs from the old one.
// It also changes the references to them in the built-in kinds. The contents of other kinds stay as they are.
type Mapping struct {
	Namespaces, StorageClasses map[string]string
}

func (m Mapping) namespace(name string) string { return cmp.Or(m.Namespaces[name], name) }

func (m Mapping) class(name string) string { return cmp.Or(m.StorageClasses[name], name) }

// checkRenames fails if the mapping names a namespace that the folder does not have, because the name is then probably misspelt.
func (m Mapping) checkRenames(objects []export.FolderObject) error {
	for _, name := range slices.Sorted(maps.Keys(m.Namespaces)) {
		if !slices.ContainsFunc(objects, func(o export.FolderObject) bool {
			return o.Namespace == name || o.GroupKind == namespaceKind && o.Name == name
		}) {
			return fmt.Errorf("--map-namespace: the folder has no namespace %q", name)
		}
	}
	return nil
}

// checkUnique fails if the mapping has given two objects the same identity.
func checkUnique(objects []export.FolderObject) error {
	seen := sets.New[manifest.Identity]()
	for _, o := range objects {
		if seen.Has(o.Identity) {
			return fmt.Errorf("two documents would become %s: select one of them with -n, or map them to different namespaces", phrase.Line(o.String()))
		}
		seen.Insert(o.Identity)
	}
	return nil
}

// mappedObject is an object of a folder before and after the mapping.
type mappedObject struct {
	from, to   export.FolderObject
	isSelected bool
}

// withoutDisplaced returns the mapped objects by their new identities. A selected object displaces any other object of the same
// new identity. A displaced claim takes its volume with it, because that volume would otherwise go to the selected claim.
func withoutDisplaced(objects []mappedObject) objectSet {
	selectedFrom := map[manifest.Identity]manifest.Identity{}
	for _, o := range objects {
		if o.isSelected {
			selectedFrom[o.to.Identity] = o.from.Identity
		}
	}
	isDisplaced := func(from, to manifest.Identity) bool {
		selected, isTaken := selectedFrom[to]
		return isTaken && selected != from
	}
	all := objectSet{}
	for _, o := range objects {
		displaced := isDisplaced(o.from.Identity, o.to.Identity) ||
			o.to.GroupKind == volumeKind && isDisplaced(claimOfVolume(o.from.Fields()), claimOfVolume(o.to.Fields()))
		if o.isSelected || !displaced {
			all[o.to.Identity] = o.to
		}
	}
	return all
}

// rename returns an object with the new names.
func (m Mapping) rename(o export.FolderObject) (export.FolderObject, error) {
	if len(m.Namespaces)+len(m.StorageClasses) == 0 {
		return o, nil
	}
	fields := o.Fields()
	m.mapFields(fields)
	if _, isRecord := helmReleaseOf(o); isRecord && o.DecryptErr == nil {
		if err := m.mapHelmRecord(fields); err != nil {
			return o, err
		}
	}
	mapped := o.WithFields(fields)
	if claim := o.Record.Claim; claim != nil {
		mapped.Record.Claim = &manifest.Claim{Volume: claim.Volume, StorageClass: m.class(claim.StorageClass), Provisioned: claim.Provisioned}
	}
	if mapped.Identity != o.Identity && o.GroupKind == kustomizationKind {
		// The inventory names the objects of the old namespace, which the copy must not prune.
		mapped.Record.Status = nil
	}
	if mapped.Identity != o.Identity {
		// Flux and Argo CD still deliver to the old namespace, and would prune a copy that carried their marks.
		mapped.Record.Labels, mapped.Record.Annotations = nil, nil
	}
	return mapped, nil
}

// namespacePrefixed are the annotations whose values are a namespace, or start with a namespace and a slash.
var namespacePrefixed = []string{helmNamespaceAnnotation, "cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret"}

// mapFields changes the names in an object.
func (m Mapping) mapFields(object manifest.Fields) {
	id, isObject := manifest.IdentityOf(object)
	if !isObject {
		return
	}
	metadata := manifest.Get[manifest.Fields](object, "metadata")
	mapString(metadata, "namespace", m.namespace)
	if id.GroupKind == namespaceKind {
		mapString(metadata, "name", m.namespace)
		mapString(manifest.Get[manifest.Fields](metadata, "labels"), corev1.LabelMetadataName, m.namespace)
	}
	annotations := manifest.Get[manifest.Fields](metadata, "annotations")
	for _, key := range namespacePrefixed {
		mapString(annotations, key, func(value string) string {
			namespace, _, _ := strings.Cut(value, "/")
			return m.namespace(namespace) + value[len(namespace):]
		})
	}
	mapString(annotations, corev1.BetaStorageClassAnnotation, m.class)

	switch {
	case id.GroupKind == export.CRDKind:
		m.mapReferences(manifest.Get[manifest.Value](object, "spec", "conversion"))
	case order.IsBuiltIn(id.GroupKind):
		for key, value := range object {
			if !slices.Contains([]string{"metadata", "data", "stringData", "binaryData"}, key) {
				m.mapReferences(value)
			}
		}
	}
}

var (
	// accountName matches the user or the group of a namespace's ServiceAccounts. Its second group is the namespace.
	accountName = regexp.MustCompile(`^(system:serviceaccounts?:)([^:]+)(.*)$`)
	// serviceHost matches the DNS name of a Service. Its second group is the namespace.
	serviceHost = regexp.MustCompile(`^([^.]+\.)([^.]+)(\.svc(?:\..*)?)$`)
	// classQuota matches the key of a quota for a storage class. Its second group is the class.
	classQuota = regexp.MustCompile(`^()(.+)(\.storageclass\.storage\.k8s\.io/.*)$`)
)

// freeFormMaps are the maps whose keys people or drivers choose, so that a key "namespace" in them is no reference.
var freeFormMaps = []string{"labels", "annotations", "matchLabels", "selector", "nodeSelector", "volumeAttributes", "options"}

// mapReferences changes the references to namespaces and storage classes in a part of a built-in object.
func (m Mapping) mapReferences(value manifest.Value) {
	if list, isList := value.(manifest.List); isList {
		for _, item := range list {
			m.mapReferences(item)
		}
	}
	fields, _ := value.(manifest.Fields)
	isNamespaceSelector := fields["key"] == corev1.LabelMetadataName
	isAccountSubject := fields["kind"] == "User" || fields["kind"] == "Group"
	for _, key := range slices.Collect(maps.Keys(fields)) {
		switch {
		case slices.Contains(freeFormMaps, key):
			mapString(manifest.Get[manifest.Fields](fields, key), corev1.LabelMetadataName, m.namespace)
		case key == "namespace" || key == "secretNamespace" || key == "endpointsNamespace" || strings.HasSuffix(key, "-secret-namespace"):
			mapString(fields, key, m.namespace)
		case key == "namespaces" || key == "values" && isNamespaceSelector:
			mapStrings(manifest.Get[manifest.List](fields, key), m.namespace)
		case key == "name" && isAccountSubject:
			mapString(fields, key, mapSecondGroup(accountName, m.namespace))
		case key == "externalName":
			mapString(fields, key, mapSecondGroup(serviceHost, m.namespace))
		case key == "storageClassName":
			mapString(fields, key, m.class)
		case key == "hard":
			fields[key] = mapKeys(manifest.Get[manifest.Fields](fields, key), mapSecondGroup(classQuota, m.class))
		default:
			m.mapReferences(fields[key])
		}
	}
}

// mapSecondGroup returns a function that maps the second of a pattern's three groups, in a text that matches the pattern.
func mapSecondGroup(pattern *regexp.Regexp, rename func(string) string) func(string) string {
	return func(text string) string {
		if groups := pattern.FindStringSubmatch(text); groups != nil {
			return groups[1] + rename(groups[2]) + groups[3]
		}
		return text
	}
}

func mapString(fields manifest.Fields, key string, rename func(string) string) {
	if text, isString := fields[key].(string); isString {
		fields[key] = rename(text)
	}
}

func mapStrings(list manifest.List, rename func(string) string) {
	for i, item := range list {
		if text, isString := item.(string); isString {
			list[i] = rename(text)
		}
	}
}

func mapKeys(fields manifest.Fields, rename func(string) string) manifest.Fields {
	mapped := make(manifest.Fields, len(fields))
	for key, value := range fields {
		mapped[rename(key)] = value
	}
	return mapped
}
