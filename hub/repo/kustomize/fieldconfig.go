package kustomize

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	kyamlutils "sigs.k8s.io/kustomize/kyaml/utils"
	"sigs.k8s.io/yaml"
)

var podReferences = []string{"ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim", "PriorityClass"}

// builtInReferences holds, for each kind in which kustomize updates references, the kinds that those references can name.
// Kustomize does not export its table, so compare this with its namereference.go when you upgrade it.
var builtInReferences = map[string][]string{
	"Pod": podReferences, "PodTemplate": podReferences, "Deployment": podReferences, "ReplicaSet": podReferences,
	"ReplicationController": podReferences, "DaemonSet": podReferences, "Job": podReferences, "CronJob": podReferences,
	"StatefulSet":                      slices.Concat(podReferences, []string{"Service", "StorageClass"}),
	"HorizontalPodAutoscaler":          scalableKinds,
	"Node":                             {"ConfigMap"},
	"Role":                             {"ConfigMap", "Secret"},
	"ClusterRole":                      {"ConfigMap", "Secret", "PersistentVolume"},
	"RoleBinding":                      {"Role", "ClusterRole", "ServiceAccount"},
	"ClusterRoleBinding":               {"ClusterRole", "ServiceAccount"},
	"Ingress":                          {"ConfigMap", "Secret", "Service", "IngressClass"},
	"ServiceAccount":                   {"Secret"},
	"StorageClass":                     {"Secret"},
	"Service":                          {"Secret"},
	"PersistentVolume":                 {"Secret", "StorageClass"},
	"PersistentVolumeClaim":            {"PersistentVolume", "StorageClass"},
	"APIService":                       {"Service"},
	"ValidatingWebhookConfiguration":   {"Service"},
	"MutatingWebhookConfiguration":     {"Service"},
	"ValidatingAdmissionPolicyBinding": {"ValidatingAdmissionPolicy"},
}

// qualifiedReferrers are the kinds with a reference that is a map, in which kustomize sets the namespace as well as the name.
var qualifiedReferrers = []string{"RoleBinding", "ClusterRoleBinding", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "Node"}

// plainFields are keys below which kustomize's built-in configuration has neither a reference nor an image.
var plainFields = []string{
	"value", "args", "command", "data", "stringData", "labels", "matchLabels", "selector", "nodeSelector", "annotations",
	"replicas", "resources", "ports", "host", "hosts", "schedule",
}

func isPlainField(field []string) bool {
	return slices.ContainsFunc(field, func(key string) bool { return slices.Contains(plainFields, key) })
}

// mayHoldReference reports whether a field of a kind can be or contain a reference of the built-in configuration.
func mayHoldReference(kind string, field []string) bool {
	return !isPlainField(field) && !slices.Contains(field, "image") || kind == "Ingress" && slices.Contains(field, "annotations")
}

// mayHoldImage reports whether a field can be or contain an image.
func mayHoldImage(field []string) bool {
	return !isPlainField(field) || slices.Contains(field, "image")
}

func fieldOf(spec types.FieldSpec) []string {
	return kyamlutils.PathSplitter(strings.ReplaceAll(spec.Path, "[]", ""), "/")
}

// kindSet is a set of kinds, in which "" stands for all kinds.
type kindSet map[string]bool

func (s kindSet) has(kind string) bool { return s[""] || s[kind] }

// fieldConfig is what the kustomizations of a build add to kustomize's built-in configuration of fields.
// Each addition counts for the whole build, although kustomize applies it only from its own layer on.
type fieldConfig struct {
	// references adds to builtInReferences. The key "" is for all kinds.
	references map[string]kindSet
	// anyValue and anyImage are the kinds in which a transformer may write a reference or an image that is not known.
	anyValue, anyImage kindSet
	// anyLabel are the kinds in which a transformer may write a label that is not known.
	anyLabel kindSet
	// customAffixes is true if a configuration says where prefixes or suffixes go.
	customAffixes bool
	// scalable adds to scalableKinds.
	scalable kindSet
	// annotations are the values of the annotations that transformers add, some of which are references in an Ingress.
	annotations []string
}

// transformerConfig is a file in "configurations".
type transformerConfig struct {
	NameReference []struct {
		Kind       string            `json:"kind"`
		FieldSpecs []types.FieldSpec `json:"fieldSpecs"`
	} `json:"nameReference"`
	Images            []types.FieldSpec `json:"images"`
	Replicas          []types.FieldSpec `json:"replicas"`
	NamePrefix        []types.FieldSpec `json:"namePrefix"`
	NameSuffix        []types.FieldSpec `json:"nameSuffix"`
	Namespace         []types.FieldSpec `json:"namespace"`
	CommonLabels      []types.FieldSpec `json:"commonLabels"`
	Labels            []types.FieldSpec `json:"labels"`
	TemplateLabels    []types.FieldSpec `json:"templateLabels"`
	CommonAnnotations []types.FieldSpec `json:"commonAnnotations"`
}

func (t *tracer) readFieldConfig(layers []*layer) {
	c := &t.config
	*c = fieldConfig{references: map[string]kindSet{}, anyValue: kindSet{}, anyImage: kindSet{}, anyLabel: kindSet{}, scalable: kindSet{}}
	for _, l := range layers {
		c.addAnnotations(l.safe.CommonAnnotations)
		for _, label := range l.safe.Labels {
			c.addWrites(label.FieldSpecs)
		}
		// The schemas in "crds" can make any field a reference to any kind.
		if len(l.safe.Crds) > 0 {
			c.references[""] = kindSet{"": true}
			c.anyLabel[""] = true
		}
		for _, reference := range l.safe.Configurations {
			var file transformerConfig
			if yaml.Unmarshal(t.readAuxiliary(l, reference), &file) != nil {
				t.needsWhole("a file in configurations is invalid")
			}
			c.add(file)
		}
	}
}

func (c *fieldConfig) add(file transformerConfig) {
	for _, reference := range file.NameReference {
		for _, spec := range reference.FieldSpecs {
			if c.references[spec.Kind] == nil {
				c.references[spec.Kind] = kindSet{}
			}
			c.references[spec.Kind][reference.Kind] = true
			// Writes to such a field are not traced.
			if !mayHoldReference("", fieldOf(spec)) {
				c.anyValue[spec.Kind] = true
			}
		}
	}
	for _, spec := range file.Images {
		c.anyImage[spec.Kind] = true
	}
	for _, spec := range file.Replicas {
		c.scalable[spec.Kind] = true
	}
	c.addLabelWrites(file.Replicas)
	c.customAffixes = c.customAffixes || len(file.NamePrefix)+len(file.NameSuffix) > 0
	c.addWrites(slices.Concat(file.Images, file.NamePrefix, file.NameSuffix, file.Namespace))
	c.addWrites(slices.Concat(file.CommonLabels, file.Labels, file.TemplateLabels, file.CommonAnnotations))
}

// addWrites records fields that a transformer writes. A write to an object's identity shows when the object is rendered.
func (c *fieldConfig) addWrites(specs []types.FieldSpec) {
	c.addLabelWrites(specs)
	for _, spec := range specs {
		if spec.Path == "metadata/name" || spec.Path == "metadata/namespace" {
			continue
		}
		if mayHoldReference(spec.Kind, fieldOf(spec)) {
			c.anyValue[spec.Kind] = true
		}
		if mayHoldImage(fieldOf(spec)) {
			c.anyImage[spec.Kind] = true
		}
	}
}

func (c *fieldConfig) addLabelWrites(specs []types.FieldSpec) {
	for _, spec := range specs {
		if mayHoldLabel(fieldOf(spec)) {
			c.anyLabel[spec.Kind] = true
		}
	}
}

func (c *fieldConfig) addAnnotations(annotations map[string]string) {
	c.annotations = slices.AppendSeq(c.annotations, maps.Values(annotations))
}

// isReferrer reports whether objects of a kind can have references.
func (c *fieldConfig) isReferrer(kind string) bool {
	return builtInReferences[kind] != nil || c.isCustomReferrer(kind)
}

func (c *fieldConfig) isCustomReferrer(kind string) bool {
	return c.references[kind] != nil || c.references[""] != nil
}

// mayRefer reports whether an object of one kind can have a reference to an object of another kind.
func (c *fieldConfig) mayRefer(from, to string) bool {
	return slices.Contains(builtInReferences[from], to) || c.references[from].has(to) || c.references[""].has(to)
}
