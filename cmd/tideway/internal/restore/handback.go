package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke/manifest"
)

// verifyHandBack names the created objects that their Kustomization, Application or Helm release does not know of.
// If such an object has left its repository since the snapshot, nothing would ever prune it.
func (p *Plan) verifyHandBack(ctx context.Context) {
	byDeliverer := map[manifest.Identity][]*Step{}
	// otherHistories are the Helm releases whose records were left out, because the cluster has installed them anew.
	otherHistories := helmReleases{}
	for i := range p.Steps {
		s := &p.Steps[i]
		if deliverer := delivererOf(s.object.Record); s.Action == Create && deliverer.Name != "" {
			byDeliverer[deliverer] = append(byDeliverer[deliverer], s)
		}
		if release, isRecord := helmReleaseOf(s.object); isRecord && (s.Action == Keep || s.Note == otherHistoryNote) {
			otherHistories.Insert(release)
		}
	}
	for deliverer, steps := range byDeliverer {
		live, err := p.findDeliverer(ctx, deliverer)
		inventory := inventoryOf(live)
		for _, s := range steps {
			switch {
			case err != nil:
				p.addFinding(Unverified, s.object.Identity, fmt.Sprintf("%s, which has applied it, cannot be read", deliverer))
			case live == nil && !p.isLeftToDeliverer(deliverer):
				p.addUnprunedFinding(s, deliverer.String()+" does not exist")
			case live != nil && deliverer.GroupKind == kustomizationKind && !inventory.Has(inventoryID(s.object.Identity)):
				p.addUnprunedFinding(s, deliverer.String()+" does not have it in its inventory")
			}
		}
	}
	for i := range p.Steps {
		s := &p.Steps[i]
		if s.Action != Create || len(otherHistories) == 0 {
			continue
		}
		if release := installedBy(s.object.Fields()); otherHistories.Has(release) {
			p.addUnprunedFinding(s, "the Helm release "+release.String()+" has been installed without it")
		}
	}
}

func (p *Plan) addUnprunedFinding(s *Step, cause string) {
	p.addFinding(ToDo, s.object.Identity, cause+", so nothing prunes it: delete it if it has left its source")
}

// isLeftToDeliverer reports whether a deliverer was skipped because another will apply it again. A Kustomization does not
// count, because it would start with an empty inventory.
func (p *Plan) isLeftToDeliverer(id manifest.Identity) bool {
	return id.GroupKind != kustomizationKind && p.options.SkipDelivered && slices.ContainsFunc(p.Steps, func(s Step) bool {
		return s.Action == Skip && s.object.GroupKind == id.GroupKind && s.Name == id.Name
	})
}

// findDeliverer returns a deliverer as the server has it, or nil. An Application may be known only by its name.
func (p *Plan) findDeliverer(ctx context.Context, id manifest.Identity) (manifest.Fields, error) {
	t, isServed := p.cluster.Catalog().Find(id.WithVersion(""))
	if id.Namespace != "" || !isServed {
		return p.get(ctx, id)
	}
	found, err := p.cluster.Collection(ctx, t, "", metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", id.Name).String()})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// inventoryOf returns the ids in the inventory of a Kustomization or a HelmRelease.
func inventoryOf(deliverer manifest.Fields) sets.Set[string] {
	ids := sets.New[string]()
	for _, entry := range manifest.MapsAt(deliverer, "status", "inventory", "entries") {
		ids.Insert(manifest.Get[string](entry, "id"))
	}
	return ids
}

// inventoryID returns an object's id as Flux writes it, with two underscores for each colon of the name.
func inventoryID(id manifest.Identity) string {
	return strings.Join([]string{id.Namespace, strings.ReplaceAll(id.Name, ":", "__"), id.Group, id.Kind}, "_")
}
