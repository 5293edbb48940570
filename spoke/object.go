package spoke

import (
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
	// NameOnly is true for a disposable object of a subscription with SkipGenerated. Such an Object has no YAML, and in a list it has
	// nothing but its namespace, its name, its resourceVersion and its Origin.
	NameOnly bool
	// TooDeep is true if the object is nested so deeply that its YAML would be huge. YAML then has nothing but the object's name.
	TooDeep bool
	// YAML is the sanitized manifest. It is empty if the subscription is for metadata only.
	YAML Text
	// Record is the text of the object's manifest.Record. It is empty if there is nothing to record, and if YAML is empty.
	Record string
	// Credentials holds pointers to the credentials in the manifest, and in the status that the record keeps.
	// It is empty for a Secret, which is protected as a whole.
	Credentials []string

	manifest.LiveFacts
	// Transition is nil if this version comes from a list.
	Transition *Transition

	// schemas is set for a CustomResourceDefinition, and holds the defaults of the type that it defines.
	schemas versionSchemas
}

// These are estimates of what the hub keeps beside an object's text, in a typeCache and in one GitTarget.
const (
	objectOverhead   = 768
	nameOnlyOverhead = 128
)

// size returns what the object counts toward the size of its cluster. A compressed text counts in full, because a commit needs it so.
func (o *Object) size() int64 {
	size := len(o.Namespace) + len(o.Name) + len(o.ResourceVersion)
	if o.NameOnly {
		return int64(size + nameOnlyOverhead)
	}
	for key, value := range o.Labels {
		size += len(key) + len(value)
	}
	for _, pointer := range slices.Concat(o.Credentials, o.Unowned, o.Automated, o.OtherManagers) {
		size += len(pointer)
	}
	for _, write := range o.Writes {
		size += write.Size()
	}
	return int64(size+len(o.UID)+len(o.Manager)+o.YAML.Len()+len(o.Record)+objectOverhead) + o.schemas.size()
}

// SameContent reports whether the mirror would treat two versions of an object alike: they have the same manifest and
// record, and the same rules select them.
func (o *Object) SameContent(other *Object) bool {
	return o.SameDocument(other) && maps.Equal(o.Labels, other.Labels) && o.Origin == other.Origin
}

// SameDocument reports whether two versions of an object have the same manifest and the same record.
func (o *Object) SameDocument(other *Object) bool {
	return o.YAML.Equal(other.YAML) && o.TooDeep == other.TooDeep && o.Record == other.Record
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
	if !key.fits(object) {
		return nil, errImproperName
	}
	if key.metadataOnly {
		object.NameOnly = key.skipGenerated && object.Disposable()
		return object, nil
	}
	if manifest.Indentation(fields) > maxIndentation {
		object.TooDeep = true
		fields = manifest.Fields{"apiVersion": key.APIVersion(), "kind": key.Kind, "metadata": manifest.Fields{"name": object.Name}}
	}
	if key.GroupResource() == definitionType.GroupResource() {
		object.schemas = manifest.SchemasOf(fields)
	}
	var record manifest.Record
	object.LiveFacts, record = manifest.Sanitize(fields, schema, key.keptStatus.pointers())
	// An id in the status is lost with its object, whoever has created that object.
	object.Irreplaceable = object.Irreplaceable || object.Generated && record.Status != nil
	if key.skipGenerated && object.Disposable() {
		object.NameOnly = true
		return object, nil
	}
	record.Generated = object.Generated
	object.Record = record.String()
	if key.GroupKind().String() != "Secret" && !object.Confidential {
		object.Credentials = credscan.Pointers(fields, record.Status)
	}

	return object, object.setDocument(fields)
}

var errImproperName = errors.New("the server sent an object without a proper name and namespace")

// fits reports whether an object has a name, and has a namespace exactly if the type is namespaced.
func (t Type) fits(object *Object) bool {
	return object.Name != "" && t.Namespaced == (object.Namespace != "")
}
