package export

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/postbuild"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// hiddenDifference stands in a diff for a value that differs, and that may come from a Secret.
const hiddenDifference = "(differs, and is not shown)"

// folderVariables holds the variables of the Flux Kustomizations that apply a folder's objects.
type folderVariables map[*spoke.Applier]postbuild.Variables

// readVariables returns the variables for the objects of a folder. A ConfigMap that cannot be listed counts as hidden, as Secrets do.
func readVariables(ctx context.Context, cluster *spoke.DirectClient, f ManifestFolder) (folderVariables, error) {
	variables := folderVariables{}
	configMapType, _ := cluster.Catalog().Find(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"})
	var sources []manifest.Identity
	scope := spoke.Only()
	for _, o := range f.Objects {
		if _, seen := variables[o.applier]; seen || o.applier == nil || !o.applier.IsFlux() {
			continue
		}
		variables[o.applier] = postbuild.Variables{}
		for _, id := range folder.VariableSources(o.applier) {
			if id.GroupKind == configMapType.GroupKind() {
				sources = append(sources, id)
				scope.Names.Insert(id.Namespace)
			}
		}
	}
	listed, configMaps := newListedObjects(), folder.ConfigMapData{}
	if len(sources) > 0 {
		calls := listCallsFor(configMapType, scope)
		if err := runLists(ctx, cluster, calls, func(string, int, int) {}); err != nil {
			return nil, err
		}
		listed.add(calls)
	}
	for _, id := range sources {
		if object, known := listed.Find(id); known {
			configMaps[id] = folder.DataOf(object)
		}
	}
	for a := range variables {
		if a.PostBuild != nil {
			variables[a] = f.withVariables.Variables(a, configMaps)
		}
	}
	return variables, nil
}

// resolveNames gives objects, in place, the names and the namespaces that their known variables lead to.
func (v folderVariables) resolveNames(objects []FolderObject) {
	for i, o := range objects {
		if !o.HasVariable() || v[o.applier].ModeFor(o.Fields()) != postbuild.On {
			continue
		}
		name, isNameKnown := v[o.applier].Text(o.Name)
		namespace, isNamespaceKnown := v[o.applier].Text(o.Namespace)
		if isNameKnown && isNamespaceKnown {
			objects[i].Name, objects[i].Namespace = name, namespace
		}
	}
}

// adapt is FolderObject.AdaptToLive for a document that Flux may substitute in. It also returns a line for each field that it
// cannot compare. It returns false for any other document, and if live is nil or cannot be compared field by field.
func (v folderVariables) adapt(o FolderObject, live *spoke.Object, ignored []string) (adapted manifest.Fields, uncompared []string, ok bool) {
	if live == nil || !live.DeletionRequestedAt.IsZero() || o.DecryptErr != nil {
		return nil, nil, false
	}
	variables, isKnown := v[o.applier]
	if !isKnown && (!live.AppliedByFlux || o.WrittenByTideway) {
		return nil, nil, false
	}
	if !isKnown {
		variables = postbuild.Unreadable()
	}
	written := o.Fields()
	if !postbuild.HasTemplate(written) {
		return nil, nil, false
	}
	// A variable may hold an image's digest, which is then no pin.
	liveFields := o.comparedFields(variables.Preview(written).(manifest.Fields), live)
	result := postbuild.Adapt(postbuild.Comparison{
		Document: written, Live: postbuild.State{Fields: liveFields, Facts: live.LiveFacts, Record: live.Record},
		Ignored: ignored, InFolder: variables, OnCluster: variables, Exact: true,
	})
	adapted = manifest.Copy(result.Document)
	for _, blocked := range result.Blocked {
		// A field whose variables are known has the cluster's value already.
		if manifest.Equal(manifest.LookUp(result.Document, blocked.Pointer), manifest.LookUp(written, blocked.Pointer)) {
			markAsDifferent(adapted, blocked.Pointer)
		}
	}
	for _, field := range result.Uncompared {
		uncompared = append(uncompared, phrase.Line(fmt.Sprintf("%s %s", o.Identity, field.Pointer)))
	}
	return adapted, slices.Compact(uncompared), true
}

func markAsDifferent(object manifest.Fields, pointer string) {
	if fields, isMap := manifest.LookUp(object, pointer).(manifest.Fields); isMap {
		fields["..."] = hiddenDifference
	} else {
		manifest.Put(object, pointer, hiddenDifference)
	}
}
