package blueprint

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/values"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// minTimeout is the shortest timeout that Flux uses. It raises any shorter one to this.
const minTimeout = 30 * time.Second

// These repeat the schema's defaults for a layer, which the layers that are generated from a source's crds do not get.
const (
	defaultTimeout  = "5m"
	defaultInterval = "10m"
)

// DesiredPlatform is a Blueprint resolved for one cluster: it is valid, the cluster's variables are filled in, and the layers are in order.
type DesiredPlatform struct {
	owner apply.Owner
	// uid is the Blueprint's UID. It is empty in the dry run of a Blueprint with a selector, where the per-cluster Blueprint's UID
	// is not known.
	uid  types.UID
	spec v1alpha1.BlueprintSpec
	// namespace holds Flux's objects on the spoke.
	namespace string
	// account is the ServiceAccount that the hub and Flux act as. If it is empty, the hub acts with the ClusterProvider's identity.
	account string
	// layers has each layer after its dependencies.
	layers []declaredLayer
	// resolved says what the sources' refs stand for in spec.revision.
	resolved []v1alpha1.ResolvedSource
	// wasInstalled is true if the Blueprint's status shows that it has had layers on the cluster.
	wasInstalled bool
	// deleted is true if the Blueprint is being deleted.
	deleted bool
}

// mayHaveNewerSecrets reports whether the Secrets may belong to a newer revision than the spec. A rollback keeps the newer
// revision's Secrets, and a teardown reads the current ones.
func (d *DesiredPlatform) mayHaveNewerSecrets() bool {
	return d.isRolledBack() || d.deleted && d.spec.Revision != nil
}

// isRolledBack reports whether a rollout has taken the cluster back to this spec.
func (d *DesiredPlatform) isRolledBack() bool {
	return d.spec.Revision != nil && d.spec.Revision.RolledBackFrom != ""
}

// declaredLayer is an entry of spec.kustomizations, or a layer that is generated from a folder in a source's crds.
// The DependsOn of an entry of spec.kustomizations includes all the generated layers.
type declaredLayer struct {
	v1alpha1.Layer
	// holdsCRDs is true for a generated layer.
	holdsCRDs bool
}

func (l declaredLayer) name() string { return string(l.Name) }

func (l declaredLayer) dependencies() []string {
	var names []string
	for _, name := range l.DependsOn {
		names = append(names, string(name))
	}
	return names
}

// isKept reports whether the layer has destroy: false, and so outlives the Blueprint.
func (l declaredLayer) isKept() bool { return l.Destroy != nil && !*l.Destroy }

// prunes reports whether the layer's objects may be deleted. Deleting a CRD would delete every object of its kind, whoever
// owns the object.
func (l declaredLayer) prunes() bool { return !l.holdsCRDs && (l.Prune == nil || *l.Prune) }

// waits reports whether the layer is Ready only once its objects are. A hook is always waited for, or the teardown would
// remove it before its work is done.
func (l declaredLayer) waits() bool { return l.Wait == nil || *l.Wait || l.DestroyOnly }

// fluxWaits returns spec.wait of the Kustomization. Flux ignores the health checks of a Kustomization that waits, so the hub
// waits for the objects of a layer that has both.
func (l declaredLayer) fluxWaits() bool { return l.waits() && len(l.HealthChecks) == 0 }

func (l declaredLayer) timeout() time.Duration {
	return max(cmp.Or(l.Timeout, defaultTimeout).Duration(), minTimeout)
}

func layerNames(layers []declaredLayer) sets.Set[string] {
	names := sets.New[string]()
	for _, layer := range layers {
		names.Insert(layer.name())
	}
	return names
}

// OwnerOf returns the name under which a Blueprint owns objects on a spoke. A per-cluster Blueprint that a fleet Blueprint
// has created uses the fleet Blueprint's name.
func OwnerOf(b *v1alpha1.Blueprint) apply.Owner {
	owner := apply.Owner{Kind: v1alpha1.BlueprintKind, Namespace: b.Namespace, Name: b.Name}
	// The label alone does not prove the parent, because someone may have copied a per-cluster Blueprint under another name.
	if parent := b.Labels[v1alpha1.BlueprintLabel]; b.Name == ChildName(parent, b.GetClusterName()) {
		owner.Name = parent
	}
	return owner
}

// ChildName returns the name of the per-cluster Blueprint that a fleet Blueprint, one with a clusterSelector, creates.
func ChildName(parent, cluster string) string {
	return release.ChildName(validation.LabelValueMaxLength, parent, cluster)
}

// Resolve resolves a Blueprint for one cluster and ServiceAccount. It returns a *problem.Problem if the Blueprint is
// invalid, or cannot be used with that cluster or that account.
func Resolve(b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider, account string) (*DesiredPlatform, error) {
	d := &DesiredPlatform{owner: OwnerOf(b), spec: *b.Spec.DeepCopy(), namespace: cmp.Or(string(b.Spec.Namespace), b.Namespace), account: account}
	if b.Spec.ClusterSelector == nil {
		d.uid, d.deleted = b.UID, b.DeletionTimestamp != nil
		d.wasInstalled = len(b.Status.Layers) > 0 || b.Status.LastAppliedVersion != ""
	}
	if d.spec.Revision != nil {
		d.resolved = d.spec.Revision.Sources
	}
	if account != "" && d.namespace != b.Namespace {
		return nil, invalid("Flux looks for ServiceAccount %s in the namespace of the Kustomizations, so that has to be %s: "+
			"remove spec.namespace", account, b.Namespace)
	}
	if err := expandClusterVariables(&d.spec, provider); err != nil {
		return nil, err
	}
	layers, err := orderedLayers(d.spec)
	if err != nil {
		return nil, err
	}
	d.layers = layers
	if err := validateNames(d.spec); err != nil {
		return nil, err
	}
	return d, nil
}

// expandClusterVariables replaces ${cluster.name} and ${cluster.labels.KEY} in the ConfigMaps and the substitutions of spec.
func expandClusterVariables(spec *v1alpha1.BlueprintSpec, provider *v1alpha1.ClusterProvider) error {
	cluster := values.ClusterPlaceholders{Name: provider.Name, Labels: provider.Labels}
	tables := slices.Collect(maps.Values(spec.ConfigMaps))
	for _, layer := range spec.Kustomizations {
		tables = append(tables, layer.Substitutions)
	}
	for _, table := range tables {
		for key, text := range table {
			table[key] = cluster.Expand(text)
		}
	}
	if cluster.FirstMissing != "" {
		return problem.New(v1alpha1.InvalidValuesReason,
			"%s is neither the name of cluster %s nor one of its labels: add the label, or correct the Blueprint",
			phrase.Line(cluster.FirstMissing), provider.Name)
	}
	return nil
}

// Validate runs the checks that do not depend on a cluster. It returns a *problem.Problem if the Blueprint is invalid.
func Validate(b *v1alpha1.Blueprint) error {
	if err := policy.ValidateBlueprint(b); err != nil {
		return err
	}
	if _, err := orderedLayers(b.Spec); err != nil {
		return err
	}
	return validateNames(b.Spec)
}

func invalid(format string, args ...any) error {
	return problem.New(v1alpha1.InvalidDeclarationReason, "%s", phrase.Line(fmt.Sprintf(format, args...)))
}

// allLayers returns a layer for each folder in the sources' crds, and then spec.kustomizations, which depend on those layers.
func allLayers(spec v1alpha1.BlueprintSpec) []declaredLayer {
	var (
		layers    []declaredLayer
		crdLayers []v1alpha1.LayerName
	)
	for _, source := range spec.Sources {
		for i, path := range source.CRDs {
			name := source.Name + "-crds"
			if i > 0 {
				name = fmt.Sprintf("%s-%d", name, i+1)
			}
			layer := v1alpha1.Layer{Name: v1alpha1.LayerName(name), Source: v1alpha1.LayerName(source.Name), Path: path}
			layers = append(layers, declaredLayer{Layer: layer, holdsCRDs: true})
			crdLayers = append(crdLayers, layer.Name)
		}
	}
	for _, layer := range spec.Kustomizations {
		layer.DependsOn = sets.List(sets.New(slices.Concat(crdLayers, layer.DependsOn)...))
		layers = append(layers, declaredLayer{Layer: layer})
	}
	return layers
}

// orderedLayers returns all layers, each after its dependencies. It fails if a name is taken twice, a reference is wrong,
// or the dependencies form a cycle.
func orderedLayers(spec v1alpha1.BlueprintSpec) ([]declaredLayer, error) {
	layers := allLayers(spec)
	byName := map[string]declaredLayer{}
	var names []string
	for _, layer := range layers {
		// The schema keeps the names in spec.kustomizations unique, so the other layer is a generated one.
		if _, taken := byName[layer.name()]; taken {
			return nil, invalid("layer %s has the name of a layer that is generated from a source's crds: rename it", layer.Name)
		}
		byName[layer.name()] = layer
		names = append(names, layer.name())
	}
	for _, layer := range layers {
		if !slices.ContainsFunc(spec.Sources, func(source v1alpha1.BlueprintSource) bool { return source.Name == string(layer.Source) }) {
			return nil, invalid("layer %s has the source %s, which is not in spec.sources: correct it", layer.Name, layer.Source)
		}
		for _, name := range layer.dependencies() {
			dependency, known := byName[name]
			if !known {
				return nil, invalid("layer %s depends on %s, which is not a layer of this Blueprint: correct its dependsOn", layer.Name, name)
			}
			if dependency.DestroyOnly && !layer.DestroyOnly {
				return nil, invalid("layer %s depends on %s, which is applied only on deletion: correct its dependsOn", layer.Name, name)
			}
		}
	}
	order, cycle := graph.Sort(names, func(name string) []string { return byName[name].dependencies() })
	if cycle != nil {
		return nil, problem.New(v1alpha1.DependencyCycleReason,
			"dependsOn has a cycle, %s: remove one of these entries", strings.Join(cycle, " -> "))
	}
	var ordered []declaredLayer
	for _, name := range order {
		ordered = append(ordered, byName[name])
	}
	return ordered, nil
}

var variableName = regexp.MustCompile(`^[_a-zA-Z][_a-zA-Z0-9]*$`)

// validateNames checks the names, labels and map keys that the schema does not check. Otherwise the spoke or Flux would
// refuse them in the middle of an install.
func validateNames(spec v1alpha1.BlueprintSpec) error {
	var errs field.ErrorList
	addErrors := func(path *field.Path, name string, causes ...string) {
		for _, cause := range causes {
			errs = append(errs, field.Invalid(path, name, cause))
		}
	}
	root := field.NewPath("spec")
	for name, data := range spec.ConfigMaps {
		addErrors(root.Child("configMaps"), name, validation.IsDNS1123Subdomain(name)...)
		for key := range data {
			addErrors(root.Child("configMaps").Key(name), key, validation.IsConfigMapKey(key)...)
		}
	}
	for _, source := range spec.Sources {
		errs = append(errs, metavalidation.ValidateLabels(source.Labels, root.Child("sources").Key(source.Name).Child("labels"))...)
	}
	for _, secret := range secretsForFlux(spec) {
		if slices.ContainsFunc(spec.Secrets, func(placed v1alpha1.PlacedSecret) bool { return placed.Name == secret.name }) {
			addErrors(root.Child("secrets"), secret.name, "that is the name of a source's credentials or of a layer's keys")
		}
	}
	for _, layer := range spec.Kustomizations {
		path := root.Child("kustomizations").Key(string(layer.Name))
		errs = append(errs, metavalidation.ValidateLabels(layer.Labels, path.Child("labels"))...)
		if layer.DestroyOnly && len(layer.HealthChecks) > 0 {
			errs = append(errs, field.Forbidden(path.Child("healthChecks"), "a destroyOnly layer waits for all of its own objects"))
		}
		for name := range layer.Substitutions {
			if !variableName.MatchString(name) {
				addErrors(path.Child("substitutions"), name, "a variable's name has only letters, digits and _, and does not start with a digit")
			}
		}
	}
	if len(errs) == 0 {
		return nil
	}
	// Maps are iterated in random order. Reporting the alphabetically first error keeps the status the same between reconciles.
	return invalid("%v", slices.MinFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) }))
}

// longestTimeoutChain returns how long the layers may take to become Ready: the largest sum of timeouts along a chain of
// dependencies. layers must be in dependency order.
func longestTimeoutChain(layers []declaredLayer) time.Duration {
	var longest time.Duration
	ends := map[string]time.Duration{}
	for _, layer := range layers {
		var start time.Duration
		for _, name := range layer.dependencies() {
			start = max(start, ends[name])
		}
		ends[layer.name()] = start + layer.timeout()
		longest = max(longest, ends[layer.name()])
	}
	return longest
}

// regularLayers returns the layers that are installed while the Blueprint exists, which are all but the hooks.
func (d *DesiredPlatform) regularLayers() []declaredLayer {
	return slices.DeleteFunc(slices.Clone(d.layers), func(l declaredLayer) bool { return l.DestroyOnly })
}

// hookLayers returns the destroyOnly layers, which are applied only at the start of a teardown.
func (d *DesiredPlatform) hookLayers() []declaredLayer {
	return slices.DeleteFunc(slices.Clone(d.layers), func(l declaredLayer) bool { return !l.DestroyOnly })
}

// source returns the source that a layer names. Validation has made sure that the source exists.
func (d *DesiredPlatform) source(name v1alpha1.LayerName) v1alpha1.BlueprintSource {
	i := slices.IndexFunc(d.spec.Sources, func(s v1alpha1.BlueprintSource) bool { return s.Name == string(name) })
	return d.spec.Sources[i]
}
