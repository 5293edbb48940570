package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// PutInEtcd stores an object behind the API server's back, in the place of any that has its name. Unlike a create,
// this keeps the UID, the generation, the creation time, the managedFields and the status. Nothing is validated.
//
// The object has to be in its storage version. The few kinds that etcd keeps under another name than their
// resource's, such as Services and Nodes, are not supported.
func (c *Cluster) PutInEtcd(ctx context.Context, object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	mapping, err := c.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return fmt.Errorf("find the resource of %s: %w", kind, err)
	}
	// Only the keys of custom resources have the group.
	folder := mapping.Resource.Resource
	if !clientgoscheme.Scheme.IsGroupRegistered(kind.Group) {
		folder = path.Join(kind.Group, folder)
	}
	key := path.Join("/registry", folder, object.GetNamespace(), object.GetName())

	// The API server writes built-in kinds as protobuf, but reads JSON too.
	value, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string][]byte{"key": []byte(key), "value": value})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.plane.Etcd.URL.JoinPath("v3/kv/put").String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	if answer, err := send(http.DefaultClient, request); err != nil {
		return fmt.Errorf("put %s: %w: %s", key, err, answer)
	}
	return nil
}
