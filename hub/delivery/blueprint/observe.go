package blueprint

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// platformSnapshot is what every reconcile and every dry run starts from. It lives for one reconcile.
// The constructors of this package's types take from it the parts that they need.
type platformSnapshot struct {
	desired *DesiredPlatform
	// request is the value of the Blueprint's reconcile request annotation.
	request string
	// connection reaches the spoke as the Blueprint's ServiceAccount. cluster reads and writes objects through the
	// connection, and keeps the Blueprint's inventory of them.
	connection *apply.Applier
	cluster    *apply.InventoryClient
	marker     *markerStore
	// secrets are the copies that the Blueprint wants on the spoke.
	secrets  []*secretCopy
	digester secretDigester
	redactor *messageRedactor
}

// observe reads the Blueprint's Secrets on the hub, and its inventory and marker on the spoke.
// key is the hub's key for the digests of Secrets.
func observe(
	ctx context.Context, desired *DesiredPlatform, hub client.Reader, connection *apply.Applier, key []byte, request string,
) (platformSnapshot, error) {
	secrets, secretValues, err := readSecrets(ctx, hub, desired)
	if err != nil {
		return platformSnapshot{}, err
	}
	cluster, err := connection.InventoryClient(ctx, secretValues)
	if err != nil {
		return platformSnapshot{}, err
	}
	marker, err := loadMarker(cluster, desired)
	if err != nil {
		return platformSnapshot{}, err
	}
	digester := secretDigester{key: key, owner: desired.owner}
	return platformSnapshot{
		desired: desired, request: request, connection: connection, cluster: cluster, marker: marker, secrets: secrets,
		digester: digester,
		redactor: &messageRedactor{values: secretValues, digester: digester, marker: marker.state},
	}, nil
}

// claimedObjects are declared objects that have been read from the cluster, and that no other owner has. They may be applied.
type claimedObjects struct {
	// sources and layers are keyed by name.
	sources    map[string]apply.Claim
	layers     map[string]apply.Claim
	configMaps []apply.Claim
	// secrets includes the copies that cannot be placed now, which have no claim.
	secrets []*secretCopy
	// bindings are what the marker has to hold before the Secrets are placed.
	bindings []sourceref.Binding
}

// ids returns the identities of all the objects. A Secret whose original is missing counts too, so its copy is not pruned.
func (c claimedObjects) ids() sets.Set[apply.ResourceID] {
	ids := sets.New[apply.ResourceID]()
	for _, claim := range slices.Concat(c.configMaps, slices.Collect(maps.Values(c.sources)), slices.Collect(maps.Values(c.layers))) {
		ids.Insert(claim.ID())
	}
	for _, secret := range c.secrets {
		ids.Insert(secret.ref.ResourceID)
	}
	return ids
}

// objectClaimer reads the declared objects from the cluster, and refuses any that belongs to someone else. It writes nothing.
type objectClaimer struct {
	desired  *DesiredPlatform
	cluster  *apply.InventoryClient
	secrets  []*secretCopy
	redactor *messageRedactor
	binder   credentialBinder
}

func newObjectClaimer(seen platformSnapshot) objectClaimer {
	binder := credentialBinder{sources: newSourceApplier(seen), marker: seen.marker.state, digester: seen.digester}
	return objectClaimer{desired: seen.desired, cluster: seen.cluster, secrets: seen.secrets, redactor: seen.redactor, binder: binder}
}

// claimAll claims the given layers, and all of the Blueprint's sources, ConfigMaps and Secrets.
func (c objectClaimer) claimAll(ctx context.Context, layers []declaredLayer) (claimedObjects, error) {
	claimed := claimedObjects{sources: map[string]apply.Claim{}, layers: map[string]apply.Claim{}, secrets: c.secrets}
	for _, source := range c.desired.spec.Sources {
		claim, err := c.claimSource(ctx, source)
		if err != nil {
			return claimedObjects{}, err
		}
		claimed.sources[source.Name] = claim
	}
	for _, layer := range layers {
		claim, err := c.claim(ctx, c.desired.layerObject(layer))
		if err != nil {
			return claimedObjects{}, err
		}
		claimed.layers[layer.name()] = claim
	}
	for _, name := range slices.Sorted(maps.Keys(c.desired.spec.ConfigMaps)) {
		configMap := &corev1.ConfigMap{Data: c.desired.spec.ConfigMaps[name]}
		claim, err := c.claim(ctx, c.desired.object(configMapKind, c.desired.namespace, name, configMap))
		if err != nil {
			return claimedObjects{}, err
		}
		claimed.configMaps = append(claimed.configMaps, claim)
	}
	if err := c.claimSecrets(ctx); err != nil {
		return claimedObjects{}, err
	}
	bindings, err := c.binder.bindAll(ctx, claimed)
	claimed.bindings = bindings
	return claimed, err
}

// claimSource claims a source in the form that Flux can fetch.
func (c objectClaimer) claimSource(ctx context.Context, source v1alpha1.BlueprintSource) (apply.Claim, error) {
	claim, err := c.claim(ctx, c.desired.sourceObject(source))
	if err != nil || c.desired.resolvedTag(source) == "" || !needsTagName(claim.Live(), c.desired.expectedCommit(source)) {
		return claim, err
	}
	return c.cluster.Amend(claim, c.desired.sourceObjectByTag(source))
}

// claimSecrets claims each copy, and tells the redactor the values that the copy has on the spoke.
// A copy that the account may not read is only marked as blocked, because a layer may yet grant that right.
func (c objectClaimer) claimSecrets(ctx context.Context) error {
	for _, secret := range c.secrets {
		if secret.blocker != nil {
			// The original cannot be used, but an earlier copy may still be in use, and show up in Flux's messages.
			live, _ := c.cluster.Get(ctx, secret.ref)
			c.redactor.addSecret(live)
			continue
		}
		secret.claim, secret.blocker = c.claim(ctx, c.desired.object(secretKind, secret.ref.Namespace, secret.ref.Name, secret.want))
		if secret.blocker != nil && !apierrors.IsForbidden(secret.blocker) {
			return secret.blocker
		}
		c.redactor.addSecret(secret.claim.Live())
	}
	return nil
}

// claim claims one object. Besides the objects of other releases, it refuses an object that a Flux Kustomization applies:
// Flux and the hub would undo each other's changes, and either might prune the object.
func (c objectClaimer) claim(ctx context.Context, want *unstructured.Unstructured) (apply.Claim, error) {
	claim, err := c.cluster.Claim(ctx, want)
	if err != nil || claim.Live() == nil || c.cluster.Owns(claim.Live()) {
		return claim, err
	}
	labels := claim.Live().GetLabels()
	if labels[fluxNameLabel] != "" {
		return claim, problem.New(v1alpha1.OwnershipConflictReason,
			"%s is applied by the Kustomization %s/%s: remove it from that Kustomization, or give it another name in the Blueprint",
			claim.ID(), labels[fluxNamespaceLabel], labels[fluxNameLabel])
	}
	return claim, nil
}

// inInventory reports whether the Blueprint's inventory lists an object.
func inInventory(cluster *apply.InventoryClient, ref apply.Ref) bool {
	return slices.Contains(cluster.Tracked(), ref)
}

// findStaleObjects returns the sources, ConfigMaps and Secrets of the inventory that the Blueprint still owns, except those
// for which keep returns true. An entry whose object is gone, or has another owner by now, is dropped from the inventory
// and from the marker. That takes effect when the marker is next saved.
func findStaleObjects(
	ctx context.Context, cluster *apply.InventoryClient, marker *platformMarker, live liveLayers, keep func(apply.ResourceID) bool,
) ([]*unstructured.Unstructured, error) {
	var stale []*unstructured.Unstructured
	for _, ref := range cluster.Tracked() {
		isLayer := ref.Kind == layerKind.Kind
		if keep(ref.ResourceID) || ref.Kind == namespaceKind.Kind || isLayer && live.has(ref.Name) {
			continue
		}
		object, err := cluster.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		if !cluster.Owns(object) {
			cluster.Untrack(ref.ResourceID)
			delete(marker.Secrets, ref.String())
		} else if !isLayer {
			stale = append(stale, object)
		}
	}
	return stale, nil
}
