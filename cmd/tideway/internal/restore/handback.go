package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke/manifest"
)

// pruneTimeout limits the wait for the deliverers to take the objects that they have pruned off their lists.
const pruneTimeout = 15 * time.Second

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

// isHandedBack reports whether the deliverer of an object has begun to apply on the cluster. Its repository may have changed since
// the snapshot, so it may have changed the object before the restore could compare the object.
func (p *Plan) isHandedBack(ctx context.Context, s *Step) bool {
	return p.intentFor(ctx, s) != notApplying
}

// verifyAbsent adds the finding for an object that the cluster lacks or is deleting. The object counts as missing, unless its
// deliverer has pruned it. A deliverer updates its list of objects only after it has pruned, so verifyAbsent waits for that
// update until deadline.
func (p *Plan) verifyAbsent(ctx context.Context, s *Step, whyMissing string, deadline time.Time) {
	intent := p.intentFor(ctx, s)
	for intent == wanted && time.Now().Before(deadline) && ctx.Err() == nil {
		backoff.Sleep(ctx, pollInterval, nil)
		intent = p.intentFor(ctx, s)
	}
	switch id, deliverer := s.object.Identity, delivererOf(s.object.Record); intent {
	case unwanted:
		p.addFinding(Differs, id, fmt.Sprintf("it is gone, and %s no longer applies it", deliverer))
	case unlisted:
		p.addFinding(Unverified, id, fmt.Sprintf("it is gone, and %s does not say whether it has pruned it: check that object's source", deliverer))
	default:
		p.addFinding(Missing, id, whyMissing)
	}
}

// deliveryIntent is what the status of a Kustomization, a HelmRelease or an Application says about one object.
type deliveryIntent int

const (
	// notApplying means that the deliverer is not known to have begun an apply on this cluster.
	notApplying deliveryIntent = iota
	wanted
	unwanted
	// unlisted means that the deliverer has begun an apply, and keeps no list of its objects.
	unlisted
)

func (p *Plan) intentFor(ctx context.Context, s *Step) deliveryIntent {
	id := delivererOf(s.object.Record)
	if id.Name == "" {
		return notApplying
	}
	// A deliverer that cannot be read is not known to be applying.
	deliverer, _ := p.findDeliverer(ctx, id)
	return intentOf(deliverer, s.object.Identity)
}

// intentOf returns what a deliverer, which may be nil, wants of an object. Flux sets lastAttemptedRevision and Argo CD sets
// operationState before they apply anything, and a restore writes neither field.
func intentOf(deliverer manifest.Fields, id manifest.Identity) deliveryIntent {
	status := manifest.Get[manifest.Fields](deliverer, "status")
	isWantedByArgo := func(resource manifest.Fields) bool {
		text := func(key string) string { return manifest.Get[string](resource, key) }
		return text("group") == id.Group && text("kind") == id.Kind && text("namespace") == id.Namespace && text("name") == id.Name &&
			resource["requiresPruning"] != true
	}
	switch {
	case status["lastAttemptedRevision"] == nil && status["operationState"] == nil:
		return notApplying
	case status["inventory"] == nil && status["resources"] == nil:
		return unlisted
	case inventoryOf(deliverer).Has(inventoryID(id)), slices.ContainsFunc(manifest.MapsAt(status, "resources"), isWantedByArgo):
		return wanted
	default:
		return unwanted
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
