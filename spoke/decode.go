package spoke

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/spoke/manifest"
)

var (
	errNotAnObject   = errors.New("the server sent something that is not an object")
	errTooManyValues = limitError(fmt.Sprintf("the server sends an object with more than %d values", maxObjectValues))
)

// decodeObject decodes an object that a cluster has sent.
func decodeObject(data []byte) (manifest.Fields, error) {
	fields, err := manifest.DecodeAtMost(data, maxObjectValues)
	switch {
	case errors.Is(err, manifest.ErrTooManyValues):
		return nil, errTooManyValues
	case err != nil || fields == nil:
		return nil, errNotAnObject
	default:
		return fields, nil
	}
}

// decodeMetadata decodes the metadata of an object, and does not look at what follows it. Of metadata that is larger than
// maxTypedSize, it returns only the namespace and the resourceVersion.
func decodeMetadata(object jsontext.Value) (*metav1.ObjectMeta, error) {
	text, err := findMetadata(object)
	var metadata metav1.ObjectMeta
	switch {
	case err != nil:
	case len(text) <= maxTypedSize:
		err = json.Unmarshal(text, &metadata, manifest.JSONOptions)
	default:
		var few struct {
			Namespace       string `json:"namespace"`
			ResourceVersion string `json:"resourceVersion"`
		}
		err = json.Unmarshal(text, &few, manifest.JSONOptions)
		metadata.Namespace, metadata.ResourceVersion = few.Namespace, few.ResourceVersion
	}
	if err != nil {
		return nil, errNotAnObject
	}
	return &metadata, nil
}

func findMetadata(object jsontext.Value) (jsontext.Value, error) {
	decoder := manifest.NewJSONDecoder(bytes.NewBuffer(object))
	err := expectToken(decoder, '{')
	for err == nil && decoder.PeekKind() == '"' {
		if key, _ := decoder.ReadToken(); key.String() == "metadata" {
			return decoder.ReadValue()
		}
		err = decoder.SkipValue()
	}
	return nil, errNotAnObject
}
