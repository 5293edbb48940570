package export

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// DiffReport is how a folder, on the left, differs from a cluster or from another folder, on the right.
type DiffReport struct {
	Left        string            `json:"left"`
	Right       string            `json:"right"`
	Differences []diff.Difference `json:"differences"`
	// Same counts the objects without a difference.
	Same int `json:"same"`
	// Unverified counts the objects that are counted in Same although their encrypted values were not compared, because no key could decrypt them.
	Unverified int `json:"unverified"`
	// Withheld counts the objects that are counted in Same although their credentials were not compared, because a folder lacks them.
	Withheld int `json:"withheld"`
	// Uncompared names the fields that were not compared, because Flux has applied them with variables that cannot be read.
	Uncompared []string `json:"uncompared,omitempty"`
	// Problems say what could not be compared at all.
	Problems []string `json:"problems"`
}

// Differ compares the selected objects of a folder with a cluster, or with another folder. No difference shows a sensitive value.
type Differ struct {
	ObjectSelector
	// Everything searches all of the cluster's types and namespaces for objects that the folder lacks. Without it, only the
	// types and namespaces that occur in the folder are searched.
	Everything bool
	// Ignored holds the JSON pointers of fields that are not compared.
	Ignored  []string
	Progress ProgressFunc
}

// CompareWithCluster compares a folder with a cluster.
func (d Differ) CompareWithCluster(ctx context.Context, f ManifestFolder, cluster *spoke.DirectClient) (DiffReport, error) {
	report := DiffReport{Left: f.String(), Right: cluster.Server, Differences: []diff.Difference{}, Problems: append([]string{}, f.Problems...)}
	variables, err := readVariables(ctx, cluster, f)
	if err != nil {
		return report, err
	}
	f.Objects = slices.Clone(f.Objects)
	variables.resolveNames(f.Objects)
	selected := f.Selected(d.ObjectSelector)
	// With Everything, a selection may well match objects that are only on the cluster.
	if err := d.RequireMatches(f.String(), selected); err != nil && !d.Everything {
		return report, err
	}
	live, err := ListCounterparts(ctx, cluster, selected, d.Progress)
	if err != nil {
		return report, err
	}
	if d.Everything {
		hasSensitive := slices.ContainsFunc(f.Objects, func(o FolderObject) bool { return o.Sensitive })
		if err := d.readEverything(ctx, cluster, live, hasSensitive); err != nil {
			return report, err
		}
		report.Problems = append(report.Problems, d.discoveryProblems(cluster.Catalog())...)
	}
	report.Problems = slices.AppendSeq(report.Problems, maps.Values(live.failed))
	for _, o := range selected {
		object, known := live.Find(o.Identity)
		if !known {
			continue
		}
		if why := f.whyIncomparable(object); why != "" {
			report.Problems = append(report.Problems, phrase.Line(fmt.Sprintf("cannot compare %s: %s", o.Identity, why)))
			continue
		}
		left, right := d.sidesOf(o, object)
		if adapted, uncompared, ok := variables.adapt(o, object, d.Ignored); ok {
			right.fields = adapted
			report.Uncompared = append(report.Uncompared, uncompared...)
		}
		report.add(o.Identity, left, right)
	}
	d.addOnlyOnCluster(&report, f, live)
	report.sort()
	return report, nil
}

// whyIncomparable says why the folder cannot be compared with a live object, which may be nil, or returns "".
func (f ManifestFolder) whyIncomparable(live *spoke.Object) string {
	if live == nil {
		return ""
	}
	return f.appliers.WhyIncomparable(live)
}

// sidesOf prepares a folder's object and its live counterpart, which may be nil, for the comparison.
func (d Differ) sidesOf(o FolderObject, live *spoke.Object) (left, right comparedSide) {
	switch {
	case live == nil:
		return comparedSide{fields: o.Fields(), sensitive: o.Sensitive, decryptErr: o.DecryptErr}, comparedSide{}
	case !live.DeletionRequestedAt.IsZero():
		// For an object that is being deleted, the deletion is the only difference that is shown.
		terminating := o.Fields()
		manifest.Get[manifest.Fields](terminating, "metadata")["deletionTimestamp"] = live.DeletionRequestedAt.Format(time.RFC3339)
		return comparedSide{fields: o.Fields(), sensitive: o.Sensitive}, comparedSide{fields: terminating}
	case o.DecryptErr != nil:
		left = comparedSide{fields: d.withoutIgnored(o.Fields()), sensitive: o.Sensitive, decryptErr: o.DecryptErr}
		return left, comparedSide{fields: d.withoutIgnored(parseLive(live))}
	default:
		adapted, _ := o.AdaptToLive(live, d.Ignored)
		return comparedSide{fields: o.Fields(), sensitive: o.Sensitive || live.Confidential}, comparedSide{fields: adapted}
	}
}

// addOnlyOnCluster adds the selected live objects that the folder lacks, except for the generated objects that a mirror leaves out.
func (d Differ) addOnlyOnCluster(report *DiffReport, f ManifestFolder, live ListedObjects) {
	inFolder := sets.New[manifest.Identity]()
	sensitiveKinds := sets.New[schema.GroupKind]()
	for _, o := range f.Objects {
		inFolder.Insert(o.Identity)
		// A Helm record in a ConfigMap says nothing about the other ConfigMaps.
		if o.Sensitive && !manifest.IsHelmRecord(o.Identity, o.Labels["owner"]) {
			sensitiveKinds.Insert(o.GroupKind)
		}
	}
	for id, object := range live.objects {
		isMirrored := !object.Generated || object.Irreplaceable && f.HasRecords
		if inFolder.Has(id) || !isMirrored || !d.Selects(id, object.Labels) {
			continue
		}
		// A folder holds Namespace objects only for its own namespaces, so the cluster's other namespaces are not missing from it.
		if id.GroupKind == spoke.NamespaceType.GroupKind() && !d.Everything {
			continue
		}
		sensitive := object.Confidential || sensitiveKinds.Has(id.GroupKind) || d.Sensitive.Has(live.types[id.GroupKind].GroupResource())
		report.add(id, comparedSide{}, comparedSide{fields: parseLive(object), sensitive: sensitive})
	}
}

// readEverything adds to live all that an export of the selection would list. The sensitive types are listed only if withSensitive
// is true, because a folder without any sensitive object is assumed to leave them out on purpose.
func (d Differ) readEverything(ctx context.Context, cluster *spoke.DirectClient, live ListedObjects, withSensitive bool) error {
	view, err := d.view(cluster.Catalog())
	if err != nil {
		return err
	}
	var calls []listCall
	for _, route := range view.Routes(cluster.Catalog()) {
		kind := route.Type.GroupKind()
		if _, known := live.types[kind]; !known {
			live.types[kind] = route.Type
		}
		if withSensitive || !route.Sensitive {
			calls = append(calls, listCallsFor(live.types[kind], route.Scope)...)
		}
	}
	err = runLists(ctx, cluster, calls, d.Progress)
	live.add(calls)
	return err
}

// CompareFolders compares two folders. An object is compared if either folder's version of it is selected.
func (d Differ) CompareFolders(left, right ManifestFolder) (DiffReport, error) {
	report := DiffReport{Left: left.String(), Right: right.String(), Differences: []diff.Difference{}, Problems: []string{}}
	report.Problems = append(report.Problems, slices.Concat(left.Problems, right.Problems)...)
	selected := slices.Concat(left.Selected(d.ObjectSelector), right.Selected(d.ObjectSelector))
	if err := d.RequireMatches(report.Left+" or "+report.Right, selected); err != nil {
		return report, err
	}
	ids := sets.New[manifest.Identity]()
	for _, o := range selected {
		ids.Insert(o.Identity)
	}
	leftObjects, rightObjects := left.byIdentity(), right.byIdentity()
	for id := range ids {
		report.add(id, d.folderSide(leftObjects[id]), d.folderSide(rightObjects[id]))
	}
	report.sort()
	return report, nil
}

// folderSide prepares a folder's object, or nil for a missing object, for the comparison with another folder.
func (d Differ) folderSide(o *FolderObject) comparedSide {
	if o == nil {
		return comparedSide{}
	}
	return comparedSide{fields: d.withoutIgnored(o.Fields()), sensitive: o.Sensitive, decryptErr: o.DecryptErr}
}

// withoutIgnored removes the ignored fields in place, and returns its argument.
func (d Differ) withoutIgnored(fields manifest.Fields) manifest.Fields {
	manifest.Remove(fields, d.Ignored)
	return fields
}

// comparedSide is one side's version of an object. The zero value means that the side lacks the object.
type comparedSide struct {
	fields    manifest.Fields
	sensitive bool
	// decryptErr says why the fields are still encrypted, or is nil.
	decryptErr error
}

// add compares the two versions of one object, and counts the object as the same, as a difference, or as a problem.
func (c *DiffReport) add(id manifest.Identity, left, right comparedSide) {
	before, after := left.fields, right.fields
	decryptErr := errors.Join(left.decryptErr, right.decryptErr)
	isWithheld := errors.Is(decryptErr, ErrWithheld)
	switch {
	case manifest.Equal(before, after) && !isWithheld:
		c.Same++
		return
	case decryptErr != nil && before != nil && after != nil && !errors.Is(decryptErr, sops.ErrNoKey) && !isWithheld:
		// It is normal to have no key. Any other failure to decrypt may mean a damaged file.
		c.Problems = append(c.Problems, fmt.Sprintf("cannot compare %s: %s", phrase.Line(id.String()), phrase.Line(decryptErr.Error())))
		return
	case decryptErr != nil:
		// Encrypted values cannot be compared, but everything around them can.
		if left.sensitive || right.sensitive {
			before, after = diff.HideValues(before, nil), diff.HideValues(after, nil)
		} else {
			before, after, _ = diff.HideCredentials(before, after)
		}
		if manifest.Equal(before, after) {
			c.countUnverified(isWithheld)
			return
		}
	case left.sensitive || right.sensitive:
		// The values are hidden, but the right side still marks which of them have changed.
		before = diff.HideValues(left.fields, nil)
		after = diff.HideValues(right.fields, left.fields)
	default:
		before, after, _ = diff.HideCredentials(before, after)
	}
	c.Differences = append(c.Differences, diff.DifferenceOf(id, diff.YAML(before), diff.YAML(after)))
}

// countUnverified counts an object that is the same as far as its values can be read.
func (c *DiffReport) countUnverified(isWithheld bool) {
	c.Same++
	if isWithheld {
		c.Withheld++
	} else {
		c.Unverified++
	}
}

// sort puts the differences and the problems in order, and drops repeated problems.
func (c *DiffReport) sort() {
	slices.SortFunc(c.Differences, func(a, b diff.Difference) int { return a.Identity().Compare(b.Identity()) })
	slices.Sort(c.Problems)
	c.Problems = slices.Compact(c.Problems)
}
