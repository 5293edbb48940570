package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// RecordPrefix starts the comment line that holds a Record at the end of a document. kubectl and Flux ignore a
// comment, so applying the document has none of the record's effects.
const RecordPrefix = "# Recovery record: "

// Record is what a restore needs to know about an object beside its manifest. It holds no UID and no time, so that it
// changes only when the object does, and is the same on the cluster that the object is restored to.
type Record struct {
	// Managers are the field managers that have written the manifest. The first has written all that the others have not.
	Managers []Manager `json:"managers,omitempty"`
	// LastApplied is set if the object has the annotation of a client-side apply.
	LastApplied *LastApplied `json:"lastApplied,omitempty"`
	// Labels and Annotations are the marks by which Flux, Argo CD and kubectl find the objects that they have applied.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Owners      []Owner           `json:"owners,omitempty"`
	// Admitted holds pointers to what mutating admission has added outside the metadata, so that a restore can check for it.
	Admitted []string `json:"admitted,omitempty"`
	// Status holds the parts of the status that no controller can work out again.
	Status Fields `json:"status,omitempty"`
	// Claim is set for a PersistentVolumeClaim that has a volume or a storage class.
	Claim *Claim `json:"claim,omitempty"`
	// Generated is true if a controller has created the object.
	Generated bool `json:"generated,omitempty"`
	// Deleting is true if the object's deletion has been requested, and waits for a finalizer.
	Deleting bool `json:"deleting,omitempty"`
}

// Owner is an owner reference without the owner's UID, which no other cluster has.
type Owner struct {
	APIVersion         string `json:"apiVersion"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	Controller         bool   `json:"controller,omitempty"`
	BlockOwnerDeletion bool   `json:"blockOwnerDeletion,omitempty"`
	// SetBy is the field manager that has added the reference.
	SetBy string `json:"setBy,omitempty"`
}

// Claim is what the cluster has given a PersistentVolumeClaim.
type Claim struct {
	Volume       string `json:"volume,omitempty"`
	StorageClass string `json:"storageClass,omitempty"`
	// Provisioned is true if a provisioner was asked to make the volume.
	Provisioned bool `json:"provisioned,omitempty"`
}

// recordOf returns the parts of a live object's Record that Sanitize is about to remove from the object.
func (all managedFields) recordOf(object Fields, statusPaths []string) Record {
	metadata := Get[Fields](object, "metadata")
	record := Record{
		Status:   keptStatus(object, statusPaths),
		Claim:    claimOf(object),
		Deleting: metadata["deletionTimestamp"] != nil || isBeingReclaimed(object),
	}
	eachMap(metadata, []string{"ownerReferences", "*"}, func(ref Fields) {
		record.Owners = append(record.Owners, Owner{
			APIVersion: Get[string](ref, "apiVersion"), Kind: Get[string](ref, "kind"), Name: Get[string](ref, "name"),
			Controller: ref["controller"] == true, BlockOwnerDeletion: ref["blockOwnerDeletion"] == true,
			SetBy: all.ownerSetBy(ref),
		})
	})
	return record
}

// isBeingReclaimed reports whether an object is a volume that has lost its claim, and is to be deleted or wiped.
func isBeingReclaimed(object Fields) bool {
	phase := Get[string](object, "status", "phase")
	return typeKey(object) == "v1/PersistentVolume" && (phase == "Released" || phase == "Failed") &&
		Get[string](object, "spec", "persistentVolumeReclaimPolicy") != "Retain"
}

func claimOf(object Fields) *Claim {
	if typeKey(object) != "v1/PersistentVolumeClaim" {
		return nil
	}
	annotations := Get[Fields](object, "metadata", "annotations")
	claim := Claim{Volume: Get[string](object, "spec", "volumeName"), StorageClass: Get[string](object, "spec", "storageClassName")}
	if claim.Volume != "" {
		claim.Provisioned = annotations[storageProvisioner] != nil || annotations[betaStorageProvisioner] != nil
	}
	if claim == (Claim{}) {
		return nil
	}
	return &claim
}

// LimitTo returns the record without what it says about fields that a manifest lacks. A field that a target ignores
// would otherwise still cause commits, through the record.
func (r Record) LimitTo(manifest Fields) Record {
	if len(r.Managers) > 0 {
		managers := []Manager{r.Managers[0]}
		managers[0].Fields = FieldsIn(manifest, managers[0].Fields)
		for _, other := range r.Managers[1:] {
			other.Fields = FieldsIn(manifest, other.Fields)
			if other.Fields != nil {
				managers = append(managers, other)
			}
		}
		r.Managers = managers
	}
	if r.LastApplied != nil {
		isGone := func(pointer string) bool { return LookUp(manifest, pointer) == nil }
		r.LastApplied = &LastApplied{Without: slices.DeleteFunc(slices.Clone(r.LastApplied.Without), isGone)}
	}
	return r
}

// String returns the record as JSON on one line, or "" for an empty record.
func (r Record) String() string {
	if reflect.ValueOf(r).IsZero() {
		return ""
	}
	// A Record holds only JSON values, so it always encodes.
	text, _ := json.Marshal(r)
	return string(escapeForYAML(text))
}

// ParseRecord is the inverse of Record.String. Its error quotes nothing, because the record may be a decrypted one.
func ParseRecord(text string) (record Record, _ error) {
	if text == "" {
		return record, nil
	}
	if err := utiljson.Unmarshal([]byte(text), &record); err != nil {
		return Record{}, errors.New("its recovery record is damaged: take an earlier commit, or remove the record")
	}
	return record, nil
}

// unprintable matches the characters that encoding/json writes as they are, and that a YAML parser refuses or takes for
// a line break.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// escapeForYAML returns JSON text in a form that a YAML parser reads too.
func escapeForYAML(text []byte) []byte {
	return unprintable.ReplaceAllFunc(text, func(char []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0])
	})
}

// RecordLine returns the comment line for the text of a record, or "" if that text is empty.
func RecordLine(record string) string {
	if record == "" {
		return ""
	}
	return RecordPrefix + record + "\n"
}

// CutRecord returns a document's text without the line of its record, and the text of that record.
func CutRecord(document []byte) (rest []byte, record string) {
	// YAML also takes a lone carriage return for a line break.
	for _, lineBreak := range []string{"\n", "\r"} {
		if before, after, found := bytes.Cut(document, []byte(lineBreak+RecordPrefix)); found {
			line, after, _ := bytes.Cut(after, []byte(lineBreak))
			return slices.Concat(before, []byte(lineBreak), after), strings.TrimSpace(string(line))
		}
	}
	return document, ""
}

// AddTracking puts the record's labels and annotations back on an object.
func (r Record) AddTracking(object Fields) {
	for key, value := range r.Labels {
		Put(object, ChildPointer("/metadata/labels", key), value)
	}
	for key, value := range r.Annotations {
		Annotate(object, key, value)
	}
}
