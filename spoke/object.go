package spoke

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/spoke/credscan"
	"tideway.dev/tideway/spoke/manifest"
)

// WatchOperation is what a watch has seen happen to an object.
type WatchOperation string

// The operations, spelt as in WatchRules and commit messages.
const (
	Create WatchOperation = "CREATE"
	Update WatchOperation = "UPDATE"
	Delete WatchOperation = "DELETE"
)

var operations = [...]WatchOperation{Create, Update, Delete}

// Object is one version of a Kubernetes object, reduced to what the mirror needs. All subscribers get the same Object, so
// none may change it.
type Object struct {
	Namespace       string
	Name            string
	UID             types.UID
	ResourceVersion string
	// Labels are the labels on the cluster, including those that YAML leaves out.
	Labels labels.Set
	manifest.Origin
	// NameGenerated is true if the object has metadata.generateName.
	NameGenerated bool
	// DeletionRequestedAt is when the object's deletion was requested, to the second. It is zero unless a finalizer or a grace
	// period has delayed the deletion.
	DeletionRequestedAt time.Time
	// YAML is the sanitized manifest. It is nil if the subscription is for metadata only.
	YAML []byte
	// Record is the text of the object's manifest.Record. It is empty if there is nothing to record, and if YAML is nil.
	Record string
	// MarkedYAML is manifest.Mark, YAML and the line of the record, which is the content of the object's file in Git. It shares
	// its memory with YAML, so that a commit of a whole cluster needs no second copy of every object.
	MarkedYAML []byte
	// Credentials holds pointers to the credentials in the manifest, and in the status that the record keeps.
	// It is empty for a Secret, which is protected as a whole.
	Credentials []string

	manifest.LiveFacts
	// Transition is nil if this version comes from a list.
	Transition *Transition
}

// SameContent reports whether the mirror would treat two versions of an object alike: they have the same manifest and
// record, and the same rules select them.
func (o *Object) SameContent(other *Object) bool {
	return o.SameDocument(other) && maps.Equal(o.Labels, other.Labels) && o.Origin == other.Origin
}

// SameDocument reports whether two versions of an object have the same manifest and the same record.
func (o *Object) SameDocument(other *Object) bool {
	return bytes.Equal(o.YAML, other.YAML) && o.Record == other.Record
}

// newObject converts a decoded object to an Object. It sanitizes fields in place, so the caller must not use them again.
func newObject(key typeCacheKey, schema *manifest.Schema, fields manifest.Fields) (*Object, error) {
	// In a list of a built-in type, the server leaves apiVersion and kind out of the items.
	fields["apiVersion"] = key.APIVersion()
	fields["kind"] = key.Kind
	metadata := manifest.Get[manifest.Fields](fields, "metadata")
	object := &Object{
		Namespace:       manifest.Get[string](metadata, "namespace"),
		Name:            manifest.Get[string](metadata, "name"),
		UID:             types.UID(manifest.Get[string](metadata, "uid")),
		ResourceVersion: manifest.Get[string](metadata, "resourceVersion"),
		Labels:          manifest.Labels(fields),
		Origin:          manifest.OriginOf(fields),
		NameGenerated:   manifest.Get[string](metadata, "generateName") != "",
	}
	// deletionTimestamp is the end of the grace period, not the time of the request.
	if graceEnd, err := time.Parse(time.RFC3339, manifest.Get[string](metadata, "deletionTimestamp")); err == nil {
		gracePeriod := time.Duration(manifest.Get[int64](metadata, "deletionGracePeriodSeconds")) * time.Second
		object.DeletionRequestedAt = graceEnd.Add(-gracePeriod)
	}
	if object.Name == "" || key.Namespaced != (object.Namespace != "") {
		return nil, errors.New("the server sent an object without a proper name and namespace")
	}
	if key.metadataOnly {
		return object, nil
	}
	var record manifest.Record
	object.LiveFacts, record = manifest.Sanitize(fields, schema, key.keptStatus.pointers())
	// An id in the status is lost with its object, whoever has created that object.
	object.Irreplaceable = object.Irreplaceable || object.Generated && record.Status != nil
	record.Generated = object.Generated
	object.Record = record.String()
	if key.GroupKind().String() != "Secret" && !object.Confidential {
		object.Credentials = credscan.Pointers(fields, record.Status)
	}

	var err error
	footer := manifest.RecordLine(object.Record)
	object.MarkedYAML, err = manifest.MarshalBetween(manifest.Mark, fields, footer)
	object.YAML = slices.Clip(object.MarkedYAML[len(manifest.Mark) : len(object.MarkedYAML)-len(footer)])
	return object, err
}
