package blueprint

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

const markerVersion = 1

// marker is the state in a Blueprint's inventory.
type marker struct {
	Version int `json:"version"`
	// UID is that of the Blueprint that has written it.
	UID types.UID `json:"uid,omitempty"`
	// Applied are the sources with which all layers have last been Ready, and Target those that they are on their way to.
	Applied []sourceRecord `json:"applied,omitempty"`
	Target  []sourceRecord `json:"target,omitempty"`
	// Approved is what the upgrade to Target may prune.
	Approved []string `json:"approved,omitempty"`
	// Secrets has a digest of what the users of each Secret have last been rolled for, and Key one of the key for those.
	Secrets map[string]string `json:"secrets,omitempty"`
	Key     string            `json:"key,omitempty"`
	// Former are values that Secrets have had, and that a controller's message may still hold.
	Former []formerValue `json:"former,omitempty"`
	// Departing are objects of the layers that depend on one that is to be pruned. Flux prunes those without waiting for them.
	Departing []apply.Ref `json:"departing,omitempty"`
	// Needed has, by layer, the dependencies that an edit has dropped. What it runs may need those until all layers are Ready again.
	Needed map[string][]string `json:"needed,omitempty"`
	// DeletedAt is a digest of the declared sources when the deletion began. HooksDone is true once the destroyOnly layers have been Ready.
	DeletedAt string   `json:"deletedAt,omitempty"`
	HooksDone bool     `json:"hooksDone,omitempty"`
	Removing  *removal `json:"removing,omitempty"`
}

// sourceRecord is as much of a source as makes an upgrade.
type sourceRecord struct {
	Name string                `json:"name"`
	URL  string                `json:"url"`
	Ref  v1alpha1.SourceRef    `json:"ref,omitzero"`
	CRDs []v1alpha1.SourcePath `json:"crds,omitempty"`
}

// removal is the one layer that is going.
type removal struct {
	Layer string      `json:"layer"`
	Since metav1.Time `json:"since"`
	// Objects are those of its inventory that have not been seen to be gone.
	Objects []apply.Ref `json:"objects,omitempty"`
}

func readMarker(ledger *apply.Ledger, owner apply.Owner) (marker, error) {
	if !ledger.Exists() {
		return marker{Version: markerVersion}, nil
	}
	var m marker
	if json.Unmarshal([]byte(ledger.State()), &m) != nil || m.Version != markerVersion {
		return m, problem.New(v1alpha1.MarkerUnreadableReason,
			"the marker %s/%s on the cluster is damaged, or from a later Tideway: upgrade the hub, or delete that ConfigMap to start anew", v1alpha1.InventoryNamespace, owner.InventoryName())
	}
	return m, nil
}

// inherited reports whether what is on the cluster has been left by an earlier Blueprint, which may not have reached it to say so.
func (v *visit) inherited() bool {
	return v.ledger.Orphaned() || v.uid != "" && v.marker.UID != "" && v.marker.UID != v.uid
}

func (v *visit) record(ctx context.Context) error {
	v.marker.UID = v.uid
	text, err := json.Marshal(v.marker)
	if err != nil {
		return err
	}
	return v.ledger.Record(ctx, string(text))
}

func (d *Design) sourceRecords() (records []sourceRecord) {
	for _, s := range d.spec.Sources {
		records = append(records, sourceRecord{Name: s.Name, URL: s.URL, Ref: s.Ref, CRDs: s.CRDs})
	}
	slices.SortFunc(records, func(a, b sourceRecord) int { return strings.Compare(a.Name, b.Name) })
	return records
}

// isAt reports whether these are the sources that have last been begun with.
func (m marker) isAt(sources []sourceRecord) bool {
	if m.Target != nil {
		return digest(m.Target) == digest(sources)
	}
	return digest(m.Applied) == digest(sources)
}

// upgrade returns nil for an edit in place, and for a first install that finds nothing to prune.
// What it has inherited is not this Blueprint's to edit away.
func (m marker) upgrade(to []sourceRecord, prunes []string, inherited bool) *v1alpha1.UpgradeStatus {
	begun := m.isAt(to) && (!inherited || len(prunes) == 0)
	if begun && m.Target == nil || m.Applied == nil && (begun || len(prunes) == 0) {
		return nil
	}
	upgrade := &v1alpha1.UpgradeStatus{To: describe(to), Prunes: prunes}
	if len(prunes) > 0 && (!begun || !sets.New(m.Approved...).HasAll(prunes...)) {
		upgrade.Approval = digest(append([]string{digest(to)}, prunes...))
	}
	return upgrade
}

func describe(sources []sourceRecord) string {
	var names []string
	for _, s := range sources {
		names = append(names, strings.TrimSuffix(s.Name+"@"+cmp.Or(s.Ref.Digest, s.Ref.Commit, s.Ref.Name, s.Ref.SemVer, s.Ref.Tag, s.Ref.Branch), "@"))
	}
	return strings.Join(names, " ")
}
