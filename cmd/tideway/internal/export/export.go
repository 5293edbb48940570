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

// Exporter writes the selected objects of a cluster into a local folder, in the layout of a mirror.
type Exporter struct {
	ObjectSelector
	// Recipients are the age public keys for which the sensitive objects are encrypted. Without any, those objects are not even read.
	Recipients []string
	// KeepStatus names the parts of statuses that are recorded, beside the parts in the built-in table.
	KeepStatus []v1alpha1.KeptStatus
	// Plaintext names the values that look like credentials and are none.
	Plaintext []v1alpha1.PlaintextValues
	// Prune removes the files of vanished objects even where a GitTarget would wait for approval, such as for more than half of the folder.
	Prune    bool
	Progress ProgressFunc
}

// WriteSummary is what an Exporter has done.
type WriteSummary struct {
	Objects int `json:"objects"`
	// Written and Removed count files.
	Written int `json:"written"`
	Removed int `json:"removed"`
	// LeftOut names the sensitive types that were not read, because there were no recipients.
	LeftOut []string `json:"leftOut"`
	// Problems say where the folder may differ from the cluster, and why.
	Problems []string `json:"problems"`
}

// Export writes a new folder, or brings an earlier export of the same cluster up to date.
func (e Exporter) Export(ctx context.Context, cluster *spoke.DirectClient, dir string) (WriteSummary, error) {
	summary := WriteSummary{LeftOut: []string{}, Problems: []string{}}
	style, err := e.folderStyle()
	if err != nil {
		return summary, err
	}
	view, err := e.view(cluster.Catalog())
	if err != nil {
		return summary, err
	}
	owner := folder.MarkerOwner{Target: folder.ExportTarget, ClusterID: cluster.ID}
	out, err := openOutputDir(dir, owner)
	if err != nil {
		return summary, err
	}
	defer out.root.Close()
	inventory, err := e.readCluster(ctx, cluster, view, &summary)
	if err != nil {
		return summary, err
	}
	isGone := func(t spoke.Type) (bool, error) { return cluster.IsTypeGone(ctx, t) }
	edits, err := e.planEdits(out, style, owner, inventory, isGone, &summary)
	if err != nil {
		return summary, err
	}
	err = out.write(edits, e.Progress, &summary)
	return summary, err
}

// folderStyle returns the default way to write files, with encryption if there are recipients.
func (e Exporter) folderStyle() (*folder.DocumentFormat, error) {
	// Nothing applies an export as it is written.
	format := &folder.DocumentFormat{Plaintext: e.Plaintext, Applied: new(false)}
	if len(e.Recipients) == 0 {
		return format, nil
	}
	recipients, err := sops.ParseRecipients(e.Recipients)
	if err != nil {
		// The error starts with the index of the recipient, such as [0].
		return nil, fmt.Errorf("--age-recipient%w", err)
	}
	// The hub recognises an unchanged Secret by a keyed digest. An export has nowhere to keep that key, so it uses a random one,
	// and encrypts every sensitive object again each time.
	format.Encrypter = sops.NewEncrypter(recipients, []byte(rand.Text()), folder.ExportTarget)
	return format, nil
}

// readCluster lists the view's types, and returns the objects together with the record of which lists were complete.
// It notes in summary what was left out or could not be read. It fails if no list at all succeeds.
func (e Exporter) readCluster(ctx context.Context, cluster *spoke.DirectClient, view policy.View, summary *WriteSummary) (folder.ClusterSnapshot, error) {
	inventory := folder.ClusterSnapshot{
		Unselected: sets.New[manifest.Identity](), Runtime: sets.New[manifest.Identity](), Catalog: cluster.Catalog(), View: view,
	}
	routes := view.Routes(cluster.Catalog())
	var calls []listCall
	for _, route := range routes {
		if route.Sensitive && len(e.Recipients) == 0 {
			summary.LeftOut = append(summary.LeftOut, route.Type.String())
			continue
		}
		calls = append(calls, listCallsFor(route.Type, route.Scope)...)
		inventory.Coverage = append(inventory.Coverage, folder.Coverage{Route: route, Complete: spoke.Only()})
	}
	for i := range calls {
		calls[i].keptStatus = spoke.StatusPathsOf(e.KeepStatus, calls[i].GroupKind())
	}
	if err := runLists(ctx, cluster, calls, e.Progress); err != nil {
		return inventory, err
	}
	if len(calls) > 0 && !slices.ContainsFunc(calls, func(call listCall) bool { return call.err == nil }) {
		return inventory, fmt.Errorf("%s, nor anything else; if your rights are for some namespaces, name those with -n", calls[0].failure())
	}
	summary.Problems = append(summary.Problems, e.discoveryProblems(cluster.Catalog())...)
	for _, call := range calls {
		e.addToInventory(&inventory, call, summary)
	}
	for _, pattern := range e.Patterns {
		matches := func(item *folder.LiveObject) bool { return pattern.Matches(item.Identity()) }
		if pattern.Name != "" && !slices.ContainsFunc(inventory.Selected, matches) {
			summary.Problems = append(summary.Problems, fmt.Sprintf("nothing is selected by %q", pattern))
		}
	}
	return inventory, e.checkNamespaces(inventory)
}

// addToInventory adds the answer to one list. Only a list that has succeeded counts as complete, so a failed list removes no file.
func (e Exporter) addToInventory(inventory *folder.ClusterSnapshot, call listCall, summary *WriteSummary) {
	i := slices.IndexFunc(inventory.Coverage, func(c folder.Coverage) bool { return c.Type == call.Type })
	coverage := &inventory.Coverage[i]
	if call.err == nil {
		coverage.Complete = coverage.Complete.Union(spoke.Scope{All: call.namespace == "", Names: sets.New(call.namespace)})
	} else if !coverage.Optional || !apierrors.IsForbidden(call.err) {
		summary.Problems = append(summary.Problems, call.failure())
	}
	for _, object := range call.objects {
		item := folder.NewLiveObject(&coverage.Type, object, &coverage.Route)
		// A Namespace is exported whatever the user's types and labels, because the objects in it need it.
		wanted := coverage.Type == spoke.NamespaceType || e.Selects(item.Identity(), object.Labels)
		if item.Operations != 0 && wanted {
			inventory.Selected = append(inventory.Selected, item)
		} else {
			inventory.AddUnselected(item, &coverage.Route)
		}
	}
}

// checkNamespaces fails if the user has named a namespace that the cluster does not have. It checks nothing unless the
// cluster's Namespaces could be listed.
func (e Exporter) checkNamespaces(inventory folder.ClusterSnapshot) error {
	if !slices.ContainsFunc(inventory.Coverage, func(c folder.Coverage) bool { return c.Type == spoke.NamespaceType && c.Complete.All }) {
		return nil
	}
	for _, name := range e.Namespaces {
		isNamespace := func(item *folder.LiveObject) bool {
			return *item.Type == spoke.NamespaceType && item.Object.Name == name
		}
		if !slices.ContainsFunc(inventory.Selected, isNamespace) {
			return fmt.Errorf("the cluster has no namespace %q", name)
		}
	}
	return nil
}

// planEdits returns the file edits that make the directory describe the inventory, worked out as for a mirror. It writes nothing.
func (e Exporter) planEdits(
	out outputDir, style *folder.DocumentFormat, owner folder.MarkerOwner, inventory folder.ClusterSnapshot,
	isGone func(spoke.Type) (bool, error), summary *WriteSummary,
) ([]git.FileEdit, error) {
	f := folder.Folder{Repo: out.files, Index: folder.NewIndex("."), Format: style, Prune: v1alpha1.PruneOnEvent}
	f.Live = func(kind schema.GroupKind, name string) []*folder.LiveObject {
		return slices.DeleteFunc(slices.Clone(inventory.Selected), func(item *folder.LiveObject) bool {
			return item.Type.GroupKind() != kind || name != "" && name != item.Object.Name
		})
	}
	if _, err := f.Index.Update(out.files); err != nil {
		return nil, err
	}
	f.KeepsRecords = folder.KeepsRecords(out.marker, f.Index)
	findings, err := planResync(f, inventory, isGone)
	if err != nil {
		return nil, err
	}
	// A file outside the selection stays, even if its object is gone.
	isOutside := func(c folder.Change) bool { return !e.Selects(c.Identity(), c.Object.Labels) }
	findings.InferredDeletes = slices.DeleteFunc(findings.InferredDeletes, isOutside)
	changes := findings.InferredDeletes
	if hold := folder.CheckPrune(findings, out.marker, owner, !spoke.IsFingerprint(owner.ClusterID), false); hold.Token != "" && !e.Prune {
		changes = nil
		summary.Problems = append(summary.Problems, fmt.Sprintf(
			"not removing %s without an object on the cluster, because %s: pass --prune to remove them",
			phrase.Count(hold.Documents, "file"), hold.Cause))
	}
	changes = append(changes, slices.DeleteFunc(slices.Concat(findings.Obsolete, findings.Reprotected), isOutside)...)
	for _, difference := range findings.Changes {
		changes = append(changes, difference.Change)
	}
	outcome, err := folder.Plan(f, changes)
	if err != nil {
		return nil, err
	}
	summary.Objects = len(inventory.Selected) - len(findings.Skipped)
	for _, id := range findings.Skipped {
		summary.Problems = append(summary.Problems, phrase.Line(fmt.Sprintf(
			"cannot write %s, which a restore needs: pass --age-recipient, and export into a folder without hand-written documents", id)))
	}
	for _, id := range findings.Withheld {
		summary.Problems = append(summary.Problems, phrase.Line(fmt.Sprintf(
			"the credentials of %s are withheld: pass --age-recipient, or --plaintext for a value that is no credential", id)))
	}
	for _, id := range findings.Exposed {
		summary.Problems = append(summary.Problems, phrase.Line(fmt.Sprintf(
			"an earlier export has written credentials of %s in the clear: rotate them if that export was shared", id)))
	}
	for _, refused := range slices.Concat(findings.Refused, outcome.Refused) {
		summary.Problems = append(summary.Problems, phrase.Line(fmt.Sprintf("cannot write %s: %s", refused.Identity(), refused.Cause.Message)))
	}
	// The marker is written first, so that the next export accepts the directory even if this one is interrupted. An existing marker
	// changes its owner only with Prune: removals may be held because of what it says, and the next export would no longer hold them.
	if out.marker.Exists() && !e.Prune {
		owner = out.marker.MarkerOwner
	}
	edits := slices.Insert(outcome.Files, 0, folder.Marker{MarkerOwner: owner, HasRecords: f.KeepsRecords}.Edit("."))
	if !slices.ContainsFunc(outcome.Edits, folder.Edit.Encrypted) {
		return edits, nil
	}
	config, err := folder.SOPSConfig(out.files, ".", style.Encrypter)
	return append(edits, config...), err
}

// planResync is folder.PlanResync, which also finds the documents of the types for which isGone returns true.
func planResync(f folder.Folder, inventory folder.ClusterSnapshot, isGone func(spoke.Type) (bool, error)) (folder.ResyncPlan, error) {
	findings, err := folder.PlanResync(f, inventory)
	if err != nil || len(findings.UnservedTypes) == 0 {
		return findings, err
	}
	inventory.GoneKinds = sets.New[schema.GroupKind]()
	for t := range findings.UnservedTypes {
		gone, err := isGone(t)
		if err != nil {
			return findings, fmt.Errorf("cannot tell whether the type %s is gone: %s", phrase.Line(t.String()), phrase.Cause(err))
		}
		if gone {
			inventory.GoneKinds.Insert(t.GroupKind())
		}
	}
	return folder.PlanResync(f, inventory)
}
