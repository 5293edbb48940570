package blueprint

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

const markerVersion = 1

// platformMarker records how far an install, an upgrade or a teardown has come. It is stored as JSON in the Blueprint's
// inventory ConfigMap on the spoke, where any later hub reads it, so the JSON keys must not change.
type platformMarker struct {
	Version int `json:"version"`
	// UID identifies the Blueprint that last saved the marker.
	UID types.UID `json:"uid,omitempty"`

	// Applied are the sources with which all layers were last Ready.
	Applied []sourceRecord `json:"applied,omitempty"`
	// Target are the sources of the install or upgrade that is under way, or nil if none is.
	Target []sourceRecord `json:"target,omitempty"`
	// Approved names the objects that the upgrade to Target may prune.
	Approved []string `json:"approved,omitempty"`
	// Resolved says what the refs of the most recent sources stand for in the Blueprint's revision, for a dry run to assume.
	Resolved []v1alpha1.ResolvedSource `json:"resolved,omitempty"`

	// EarlierPins maps a source to the foreign pin that it had when its URL or ref changed.
	EarlierPins map[string]earlierPin `json:"earlierPins,omitempty"`
	// Trials has the new and changed layers of the sources with a foreign pin, until all layers are Ready.
	Trials map[string]layerTrial `json:"trials,omitempty"`

	// Secrets maps each Secret on the spoke to a digest of the content that its workloads are known to use, or to restartPending.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Key identifies the hub's key with which the digests in Secrets were made.
	Key string `json:"key,omitempty"`
	// Former recognises values that the Secrets had earlier, because a message on the spoke may be older than a rotation.
	Former []formerValue `json:"former,omitempty"`
	// Bindings say which hosts the sources' credentials have been placed for, from the oldest to those in use.
	Bindings []sourceref.Binding `json:"bindings,omitempty"`
	// Rereads maps each source and layer whose Secret has changed to the reconcile request that makes Flux read the Secret.
	Rereads map[string]string `json:"rereads,omitempty"`

	// Departing are the objects of the layers that depend on a layer that is to be pruned. If the new revision drops such an
	// object, Flux deletes it without waiting, but its finalizer may still need the layer that is to be pruned.
	Departing []apply.Ref `json:"departing,omitempty"`
	// Needed maps a layer to the dependencies that an edit has dropped from it. Until all layers are Ready again, the layer's
	// objects may be the old ones, which still need those dependencies.
	Needed map[string][]string `json:"needed,omitempty"`

	// DeletedAt is not a time, but a digest of the sources that the Blueprint declared when its teardown began.
	DeletedAt string `json:"deletedAt,omitempty"`
	// HooksDone is true once the destroyOnly layers have been Ready.
	HooksDone bool `json:"hooksDone,omitempty"`
	// Removing is the layer that is being removed, if any. Layers are removed one at a time.
	Removing *layerRemoval `json:"removing,omitempty"`
}

// sourceRecord holds the fields of a source whose change counts as an upgrade.
type sourceRecord struct {
	Name string                `json:"name"`
	URL  string                `json:"url"`
	Ref  v1alpha1.SourceRef    `json:"ref,omitzero"`
	CRDs []v1alpha1.SourcePath `json:"crds,omitempty"`
}

// layerRemoval is the progress of one layer's removal. It outlives the layer's Kustomization, and with it Flux's inventory.
type layerRemoval struct {
	Layer string      `json:"layer"`
	Since metav1.Time `json:"since"`
	// Objects are the entries of the layer's inventory that have not yet been seen to be gone.
	Objects []apply.Ref `json:"objects,omitempty"`
}

// setEntry sets a key in one of the marker's maps, which are nil while they are empty.
func setEntry[V any](entries *map[string]V, key string, value V) {
	if *entries == nil {
		*entries = map[string]V{}
	}
	(*entries)[key] = value
}

// latestSources returns the sources of the most recent install or upgrade, finished or not.
func (m *platformMarker) latestSources() []sourceRecord {
	if m.Target != nil {
		return m.Target
	}
	return m.Applied
}

// hasBegun reports whether the most recent install or upgrade, finished or not, was to these sources.
func (m *platformMarker) hasBegun(sources []sourceRecord) bool {
	return digest(m.latestSources()) == digest(sources)
}

func (m *platformMarker) isRemoving(layer string) bool {
	return m.Removing != nil && m.Removing.Layer == layer
}

// writtenByOther reports whether a Blueprint with another UID saved the marker. An unknown UID on either side is no evidence.
func (m *platformMarker) writtenByOther(uid types.UID) bool {
	return uid != "" && m.UID != "" && m.UID != uid
}

// parseMarker decodes a stored marker. It returns false if the text is damaged or has another version.
func parseMarker(text string) (*platformMarker, bool) {
	marker := &platformMarker{}
	err := json.Unmarshal([]byte(text), marker)
	return marker, err == nil && marker.Version == markerVersion
}

// markerStore loads and saves the marker. The parts of a reconcile change state in memory, and call save before they act on the change.
type markerStore struct {
	state   *platformMarker
	cluster *apply.InventoryClient
	// uid is the UID of the Blueprint that is being reconciled.
	uid types.UID
}

// loadMarker returns the marker of the inventory that cluster has read, or an empty marker if there is no inventory yet.
func loadMarker(cluster *apply.InventoryClient, desired *DesiredPlatform) (*markerStore, error) {
	if !cluster.Exists() {
		return &markerStore{state: &platformMarker{Version: markerVersion}, cluster: cluster, uid: desired.uid}, nil
	}
	state, ok := parseMarker(cluster.State())
	if !ok {
		return nil, problem.New(v1alpha1.MarkerUnreadableReason,
			"the marker %s/%s on the cluster is damaged, or from a later Tideway: upgrade the hub, or delete that ConfigMap to start anew",
			v1alpha1.InventoryNamespace, desired.owner.InventoryName())
	}
	return &markerStore{state: state, cluster: cluster, uid: desired.uid}, nil
}

// exists reports whether the spoke has a marker. It has none before the first install, or after someone has deleted it.
func (s *markerStore) exists() bool { return s.cluster.Exists() }

// inherited reports whether an earlier Blueprint of the same name has left the platform behind. That Blueprint normally
// marks the inventory as orphaned. If it could not reach the cluster to do so, only the UID in the marker tells.
func (s *markerStore) inherited() bool {
	return s.cluster.Orphaned() || s.state.writtenByOther(s.uid)
}

// save writes the marker and the inventory, if either has changed. From then on the platform is no longer inherited.
func (s *markerStore) save(ctx context.Context) error {
	s.state.UID = s.uid
	text, err := json.Marshal(s.state)
	if err != nil {
		return err
	}
	return s.cluster.Save(ctx, string(text))
}

// sourceRecords returns the declared sources as the marker stores them, sorted by name.
func (d *DesiredPlatform) sourceRecords() []sourceRecord {
	var records []sourceRecord
	for _, s := range d.spec.Sources {
		records = append(records, sourceRecord{Name: s.Name, URL: s.URL, Ref: s.Ref, CRDs: s.CRDs})
	}
	slices.SortFunc(records, func(a, b sourceRecord) int { return strings.Compare(a.Name, b.Name) })
	return records
}

// describeSources names the sources for the status, such as "addons@v1 core@main".
func describeSources(sources []sourceRecord) string {
	var names []string
	for _, s := range sources {
		ref := cmp.Or(s.Ref.Digest, s.Ref.Commit, s.Ref.Name, s.Ref.SemVer, s.Ref.Tag, s.Ref.Branch)
		names = append(names, strings.TrimSuffix(s.Name+"@"+ref, "@"))
	}
	return strings.Join(names, " ")
}
