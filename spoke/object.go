package spoke

import (
	"bytes"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/spoke/manifest"
)

// Operation is what happened to an object.
type Operation string

// The operations, as rules and commit messages name them.
const (
	Create Operation = "CREATE"
	Update Operation = "UPDATE"
	Delete Operation = "DELETE"
)

var operations = [...]Operation{Create, Update, Delete}

// Object is one state of an object. It is shared between subscribers, and never changed.
type Object struct {
	Namespace       string
	Name            string
	UID             types.UID
	ResourceVersion string
	Labels          labels.Set
	// Generated is true for an object that the cluster or a controller has made.
	Generated     bool
	NameGenerated bool
	// DeleteAsked is when the delete was asked for that a finalizer or a grace period has held back, to the second.
	DeleteAsked time.Time
	// YAML is the sanitized manifest. It is nil on a stream of metadata only.
	YAML []byte
	// Marked is manifest.Mark and then YAML, in the same memory, so that a snapshot needs no copy of the cluster.
	Marked []byte
	manifest.Facts
}

// SameContent reports whether two states of an object would be mirrored alike.
func (o *Object) SameContent(other *Object) bool {
	return bytes.Equal(o.YAML, other.YAML) && maps.Equal(o.Labels, other.Labels) && o.Generated == other.Generated
}

// compact keeps what the mirror needs of a decoded object, which it uses up.
func compact(key typeCacheKey, schema *manifest.Schema, fields manifest.Fields) (*Object, error) {
	// The items of a list of built-in objects do not name their type.
	fields["apiVersion"], fields["kind"] = key.APIVersion(), key.Kind
	metadata := manifest.Get[manifest.Fields](fields, "metadata")
	object := &Object{
		Namespace:       manifest.Get[string](metadata, "namespace"),
		Name:            manifest.Get[string](metadata, "name"),
		UID:             types.UID(manifest.Get[string](metadata, "uid")),
		ResourceVersion: manifest.Get[string](metadata, "resourceVersion"),
		Labels:          manifest.Labels(fields),
		Generated:       manifest.Generated(fields),
		NameGenerated:   manifest.Get[string](metadata, "generateName") != "",
	}
	if end, err := time.Parse(time.RFC3339, manifest.Get[string](metadata, "deletionTimestamp")); err == nil {
		object.DeleteAsked = end.Add(-time.Duration(manifest.Get[int64](metadata, "deletionGracePeriodSeconds")) * time.Second)
	}
	if object.Name == "" || key.Namespaced != (object.Namespace != "") {
		return nil, errors.New("the server sent an object without a proper name and namespace")
	}
	if key.metadataOnly {
		return object, nil
	}
	object.Facts = manifest.Sanitize(fields, schema)
	var err error
	object.Marked, err = manifest.MarshalWithHeader(manifest.Mark, fields)
	object.YAML = object.Marked[len(manifest.Mark):]
	return object, err
}
