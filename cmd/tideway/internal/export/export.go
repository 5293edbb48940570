package export

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// exportTarget stands in a folder's marker for the GitTarget. No real one lacks a namespace.
const exportTarget = "export"

// Exporter writes a cluster into a folder.
type Exporter struct {
	Selection
	// Recipients can decrypt the sensitive objects. Without any, those are not even read.
	Recipients []string
	// Prune releases the deletes that a GitTarget would hold.
	Prune    bool
	Progress Progress
}

// Export is what an Exporter has done.
type Export struct {
	Objects int `json:"objects"`
	// Written and Removed count files.
	Written int `json:"written"`
	Removed int `json:"removed"`
	// LeftOut are the sensitive types that were not read, for want of recipients.
	LeftOut []string `json:"leftOut"`
	// Problems say why the folder is not the cluster.
	Problems []string `json:"problems"`
}

// routes returns what a target with rules for the selection would watch.
func (s Selection) routes(catalog *spoke.Catalog) ([]policy.Route, error) {
	rules := []v1alpha1.ResourceRule{{Resources: []string{v1alpha1.Wildcard}}}
	if len(s.Patterns) > 0 {
		rules = nil
	}
	for _, pattern := range s.Patterns {
		before := len(rules)
		for _, t := range catalog.Types {
			if pattern.MatchesKind(t.GroupKind()) {
				rules = append(rules, v1alpha1.ResourceRule{Resources: []string{t.Resource}, APIGroups: []string{t.Group}})
			}
		}
		if len(rules) == before {
			return nil, fmt.Errorf("the cluster has no type %q: see kubectl api-resources", pattern.Kind)
		}
	}
	view, scope := policy.View{Sensitive: s.Sensitive, IncludeNamespaces: true}, spoke.Only(s.Namespaces...)
	scope.All = len(s.Namespaces) == 0
	for _, rule := range rules {
		view.Selections = append(view.Selections, policy.Selection{Rule: rule, Namespaces: scope, Sensitive: scope})
		if scope.All {
			view.Selections = append(view.Selections, policy.Selection{Rule: rule, ClusterScoped: true, Namespaces: scope, Sensitive: scope})
		}
	}
	return view.Routes(catalog), nil
}

// Export writes a new folder, or brings an earlier export of the same cluster up to date.
func (e Exporter) Export(ctx context.Context, cluster *spoke.Visit, dir string) (Export, error) {
	result, owner := Export{LeftOut: []string{}, Problems: []string{}}, folder.Owner{Target: exportTarget, ClusterID: cluster.ID}
	style, err := e.style()
	if err != nil {
		return result, err
	}
	routes, err := e.routes(cluster.Catalog())
	if err != nil {
		return result, err
	}
	out, err := openDestination(dir, owner)
	if err != nil {
		return result, err
	}
	defer out.Close()
	inventory, err := e.take(ctx, cluster, routes, &result)
	if err != nil {
		return result, err
	}
	edits, err := e.plan(out, style, owner, inventory, &result)
	if err != nil {
		return result, err
	}
	return result, out.write(edits, e.Progress, &result)
}

func (e Exporter) style() (*folder.Style, error) {
	if len(e.Recipients) == 0 {
		return &folder.Style{}, nil
	}
	recipients, err := sops.ParseRecipients(e.Recipients)
	if err != nil {
		return nil, fmt.Errorf("--age-recipient%w", err)
	}
	// With nowhere to keep a digest key, each export encrypts anew.
	return &folder.Style{Sealer: sops.New(recipients, []byte(rand.Text()), exportTarget)}, nil
}

func (e Exporter) take(ctx context.Context, cluster *spoke.Visit, routes []policy.Route, result *Export) (folder.Inventory, error) {
	inventory := folder.Inventory{Unselected: sets.New[manifest.Identity]()}
	var all []listing
	for _, route := range routes {
		if route.Sensitive && len(e.Recipients) == 0 {
			result.LeftOut = append(result.LeftOut, route.Type.String())
			continue
		}
		all = append(all, listingsOf(route.Type, route.Scope)...)
		inventory.Coverage = append(inventory.Coverage, folder.Coverage{Route: route, Complete: spoke.Only()})
	}
	if err := list(ctx, cluster, all, e.Progress); err != nil {
		return inventory, err
	}
	if len(all) > 0 && !slices.ContainsFunc(all, func(l listing) bool { return l.err == nil }) {
		return inventory, fmt.Errorf("%s, nor anything else; if your rights are for some namespaces, name those with -n", all[0].failure())
	}
	if len(e.Patterns) == 0 {
		for _, group := range cluster.Catalog().FailedGroups {
			result.Problems = append(result.Problems, "cannot discover the types of the API group "+phrase.Line(group))
		}
	}
	for _, listed := range all {
		c := &inventory.Coverage[slices.IndexFunc(inventory.Coverage, func(c folder.Coverage) bool { return c.Type == listed.Type })]
		if listed.err == nil {
			c.Complete = c.Complete.Union(spoke.Scope{All: listed.namespace == "", Names: sets.New(listed.namespace)})
		} else if !c.Optional || !apierrors.IsForbidden(listed.err) {
			result.Problems = append(result.Problems, listed.failure())
		}
		for _, object := range listed.objects {
			item := &folder.Item{Type: &c.Type, Object: object, Sensitive: c.Sensitive, Operations: c.Selects(object)}
			if item.Operations != 0 && (c.Type == spoke.NamespaceType || e.Selects(item.Identity(), object.Labels)) {
				inventory.Items = append(inventory.Items, item)
			} else {
				inventory.Unselected.Insert(item.Identity())
			}
		}
	}
	for _, pattern := range e.Patterns {
		if pattern.Name != "" && !slices.ContainsFunc(inventory.Items, func(item *folder.Item) bool { return pattern.Matches(item.Identity()) }) {
			result.Problems = append(result.Problems, fmt.Sprintf("nothing is selected by %q", pattern))
		}
	}
	return inventory, e.checkNamespaces(inventory)
}

// checkNamespaces refuses a misspelt name, where the cluster's namespaces are known.
func (e Exporter) checkNamespaces(inventory folder.Inventory) error {
	if !slices.ContainsFunc(inventory.Coverage, func(c folder.Coverage) bool { return c.Type == spoke.NamespaceType && c.Complete.All }) {
		return nil
	}
	for _, name := range e.Namespaces {
		if !slices.ContainsFunc(inventory.Items, func(item *folder.Item) bool { return *item.Type == spoke.NamespaceType && item.Object.Name == name }) {
			return fmt.Errorf("the cluster has no namespace %q", name)
		}
	}
	return nil
}

func (e Exporter) plan(out destination, style *folder.Style, owner folder.Owner, inventory folder.Inventory, result *Export) ([]git.Edit, error) {
	f := folder.Folder{Repo: out.repo, Index: folder.NewIndex("."), Style: style, Prune: v1alpha1.PruneOnEvent}
	f.Live = func(kind schema.GroupKind, name string) []*folder.Item {
		return slices.DeleteFunc(slices.Clone(inventory.Items), func(item *folder.Item) bool {
			return item.Type.GroupKind() != kind || name != "" && name != item.Object.Name
		})
	}
	if _, err := f.Index.Move(out.repo); err != nil {
		return nil, err
	}
	findings, err := folder.Survey(f, inventory)
	if err != nil {
		return nil, err
	}
	findings.Inferred = slices.DeleteFunc(findings.Inferred, func(c folder.Change) bool { return !e.Selects(c.Identity(), c.Object.Labels) })
	changes := findings.Inferred
	if hold := folder.HoldOn(findings, out.marker, owner, false); hold.Token != "" && !e.Prune {
		changes = nil
		result.Problems = append(result.Problems, fmt.Sprintf("not removing %s without an object on the cluster, because %s: pass --prune to remove them",
			phrase.Count(hold.Documents, "file"), hold.Cause))
	}
	for _, difference := range findings.Differences {
		changes = append(changes, difference.Change)
	}
	outcome, err := folder.Plan(f, changes)
	if err != nil {
		return nil, err
	}
	result.Objects = len(inventory.Items)
	for _, refused := range slices.Concat(findings.Refused, outcome.Refused) {
		result.Problems = append(result.Problems, phrase.Line(fmt.Sprintf("cannot write %s: %s", refused.Identity(), refused.Cause.Message)))
	}
	// The marker comes first, so that an export that is interrupted can be run again. Changing it would release a hold.
	edits := outcome.Files
	if !out.marker.Exists() || e.Prune {
		edits = slices.Insert(edits, 0, folder.Marker{Owner: owner}.Edit("."))
	}
	if !slices.ContainsFunc(outcome.Edits, folder.Edit.Encrypted) {
		return edits, nil
	}
	config, err := folder.SOPSConfig(out.repo, ".", style.Sealer)
	return append(edits, config...), err
}
