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

// Flux takes no shorter timeout than the first. The others are the schema's defaults.
const minTimeout, defaultTimeout, defaultInterval = 30 * time.Second, "5m", "10m"

// retryInterval is well above slowestPause: Flux drops the cause of a failure when it tries again, and a visit has to see it first.
const retryInterval = 30 * time.Second

// Design is a Blueprint as it is for one cluster.
type Design struct {
	owner apply.Owner
	// uid is empty for a Blueprint that is only planned, from a file or for the one that it keeps for the cluster.
	uid  types.UID
	spec v1alpha1.BlueprintSpec
	// namespace is that of Flux's objects. An empty account stands for the provider.
	namespace, account string
	// layers are in the order of their dependencies.
	layers []layer
}

// layer is a declared one, or a folder of CRDs. Its DependsOn includes those.
type layer struct {
	v1alpha1.Layer
	crds bool
}

func (l layer) name() string { return string(l.Name) }

func (l layer) dependencies() (names []string) {
	for _, name := range l.DependsOn {
		names = append(names, string(name))
	}
	return names
}

func (l layer) isKept() bool { return l.Destroy != nil && !*l.Destroy }

// OwnerOf returns the name under which a Blueprint owns its objects. Those that one keeps for its clusters go by its name.
func OwnerOf(b *v1alpha1.Blueprint) apply.Owner {
	owner := apply.Owner{Kind: v1alpha1.BlueprintKind, Namespace: b.Namespace, Name: b.Name}
	// A copy of one, under another name, is not that one.
	if parent := b.Labels[v1alpha1.BlueprintLabel]; b.Name == ChildName(parent, b.GetClusterName()) {
		owner.Name = parent
	}
	return owner
}

// ChildName returns that of the Blueprint that one with a selector keeps for a cluster.
func ChildName(parent, cluster string) string {
	return release.ChildName(validation.LabelValueMaxLength, parent, cluster)
}

// DesignFor returns a *problem.Problem if the Blueprint is not valid, or not for this cluster and account.
func DesignFor(b *v1alpha1.Blueprint, provider *v1alpha1.ClusterProvider, account string) (*Design, error) {
	d := &Design{owner: OwnerOf(b), spec: *b.Spec.DeepCopy(), namespace: cmp.Or(string(b.Spec.Namespace), b.Namespace), account: account}
	if b.Spec.ClusterSelector == nil {
		d.uid = b.UID
	}
	if account != "" && d.namespace != b.Namespace {
		return nil, invalid("Flux looks for ServiceAccount %s in the namespace of its objects, which therefore has to be %s: remove spec.namespace", account, b.Namespace)
	}
	cluster := values.Cluster{Name: provider.Name, Labels: provider.Labels}
	texts := slices.Collect(maps.Values(d.spec.ConfigMaps))
	for _, l := range d.spec.Kustomizations {
		texts = append(texts, l.Substitutions)
	}
	for _, data := range texts {
		for key, text := range data {
			data[key] = cluster.Expand(text)
		}
	}
	if cluster.Missing != "" {
		return nil, problem.New(v1alpha1.InvalidValuesReason,
			"%s is neither the name of cluster %s nor one of its labels: add the label, or correct the Blueprint", phrase.Line(cluster.Missing), provider.Name)
	}
	var err error
	d.layers, err = layersOf(d.spec)
	return d, cmp.Or(err, checkNames(d.spec))
}

// Validate returns a *problem.Problem if a Blueprint is not valid, whatever the cluster.
func Validate(b *v1alpha1.Blueprint) error {
	_, err := layersOf(b.Spec)
	return cmp.Or(policy.ValidateBlueprint(b), err, checkNames(b.Spec))
}

func invalid(format string, args ...any) error {
	return problem.New(v1alpha1.InvalidDeclarationReason, "%s", phrase.Line(fmt.Sprintf(format, args...)))
}

func layersOf(spec v1alpha1.BlueprintSpec) (layers []layer, _ error) {
	var (
		all     []layer
		crds    []v1alpha1.LayerName
		sources = sets.New[v1alpha1.LayerName]()
	)
	for _, source := range spec.Sources {
		sources.Insert(v1alpha1.LayerName(source.Name))
		for i, path := range source.CRDs {
			name := v1alpha1.LayerName(strings.TrimSuffix(fmt.Sprintf("%s-crds-%d", source.Name, i+1), "-1"))
			all, crds = append(all, layer{crds: true, Layer: v1alpha1.Layer{Name: name, Source: v1alpha1.LayerName(source.Name), Path: path}}), append(crds, name)
		}
	}
	for _, l := range spec.Kustomizations {
		l.DependsOn = sets.List(sets.New(crds...).Insert(l.DependsOn...))
		all = append(all, layer{Layer: l})
	}
	byName := map[string]layer{}
	var names []string
	for _, l := range all {
		if _, taken := byName[l.name()]; taken {
			return nil, invalid("layer %s has the name of the one that a source's crds become: rename it", l.Name)
		}
		byName[l.name()], names = l, append(names, l.name())
	}
	for _, l := range all {
		if !sources.Has(l.Source) {
			return nil, invalid("layer %s has the source %s, which is not in spec.sources: correct it", l.Name, l.Source)
		}
		for _, name := range l.dependencies() {
			if dependency, known := byName[name]; !known {
				return nil, invalid("layer %s depends on %s, which is no layer of this Blueprint: correct its dependsOn", l.Name, name)
			} else if dependency.DestroyOnly && !l.DestroyOnly {
				return nil, invalid("layer %s depends on %s, which is applied only on deletion: correct its dependsOn", l.Name, name)
			}
		}
	}
	order, cycle := graph.Sort(names, func(name string) []string { return byName[name].dependencies() })
	if cycle != nil {
		return nil, problem.New(v1alpha1.DependencyCycleReason, "dependsOn leads in a circle, %s: remove one of these entries", strings.Join(cycle, " -> "))
	}
	for _, name := range order {
		layers = append(layers, byName[name])
	}
	return layers, nil
}

var variableName = regexp.MustCompile(`^[_a-zA-Z][_a-zA-Z0-9]*$`)

// checkNames refuses the keys of maps that the spoke, or Flux, would refuse halfway.
func checkNames(spec v1alpha1.BlueprintSpec) error {
	var errs field.ErrorList
	check := func(path *field.Path, name string, causes []string) {
		for _, cause := range causes {
			errs = append(errs, field.Invalid(path, name, cause))
		}
	}
	root := field.NewPath("spec")
	for name, data := range spec.ConfigMaps {
		check(root.Child("configMaps"), name, validation.IsDNS1123Subdomain(name))
		for key := range data {
			check(root.Child("configMaps").Key(name), key, validation.IsConfigMapKey(key))
		}
	}
	for _, source := range spec.Sources {
		errs = append(errs, metavalidation.ValidateLabels(source.Labels, root.Child("sources").Key(source.Name).Child("labels"))...)
		if name := credentialsName(source); source.SecretRef != nil && slices.ContainsFunc(spec.Secrets, func(s v1alpha1.PlacedSecret) bool { return s.Name == name }) {
			check(root.Child("secrets"), name, []string{"that is the name of a source's credentials"})
		}
	}
	for _, l := range spec.Kustomizations {
		path := root.Child("kustomizations").Key(string(l.Name))
		errs = append(errs, metavalidation.ValidateLabels(l.Labels, path.Child("labels"))...)
		for name := range l.Substitutions {
			if !variableName.MatchString(name) {
				check(path.Child("substitutions"), name, []string{"a variable has letters, digits and _, and starts with no digit"})
			}
		}
	}
	if len(errs) == 0 {
		return nil
	}
	return invalid("%v", slices.MinFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) }))
}

func (l layer) timeout() time.Duration {
	return max(cmp.Or(l.Timeout, defaultTimeout).Duration(), minTimeout)
}

// longestChain adds up the timeouts of layers that follow each other. They are in order.
func longestChain(layers []layer) (longest time.Duration) {
	ends := map[string]time.Duration{}
	for _, l := range layers {
		var start time.Duration
		for _, name := range l.dependencies() {
			start = max(start, ends[name])
		}
		ends[l.name()] = start + l.timeout()
		longest = max(longest, ends[l.name()])
	}
	return longest
}

// standing returns the layers that are up while the Blueprint lives.
func (d *Design) standing() []layer {
	return slices.DeleteFunc(slices.Clone(d.layers), func(l layer) bool { return l.DestroyOnly })
}

// hooks returns the others.
func (d *Design) hooks() []layer {
	return slices.DeleteFunc(slices.Clone(d.layers), func(l layer) bool { return !l.DestroyOnly })
}

func (d *Design) source(name v1alpha1.LayerName) v1alpha1.BlueprintSource {
	return d.spec.Sources[slices.IndexFunc(d.spec.Sources, func(s v1alpha1.BlueprintSource) bool { return s.Name == string(name) })]
}
