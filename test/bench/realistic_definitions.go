package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/spoke/manifest"
	"tideway.dev/tideway/test/fleet"
)

// definitionCount is the number of CustomResourceDefinitions in the realistic cluster.
const definitionCount = 150

// embeddedTypes are the types of Kubernetes whose schemas the definitions embed in turn, as those of operators do. The schemas
// come from the server itself, so they have real descriptions and defaults.
var embeddedTypes = []string{
	"PodSpec", "ServiceSpec", "Container", "PersistentVolumeClaimSpec", "Probe", "PodSecurityContext", "EnvVar", "Lifecycle",
	"NodeAffinity", "SecurityContext", "ResourceQuotaSpec", "TopologySpreadConstraint", "NodeSpec", "PodAntiAffinity", "LimitRangeSpec",
}

// createDefinitions creates the definitions of the realistic cluster, and returns the size of their JSON.
func createDefinitions(ctx context.Context, spoke *fleet.Cluster) (size int, _ error) {
	page, err := spoke.GetRaw(ctx, "/openapi/v3/api/v1")
	if err != nil {
		return 0, err
	}
	openAPI, err := manifest.Decode([]byte(page))
	if err != nil {
		return 0, err
	}
	schemas := openAPISchemas(manifest.Get[manifest.Fields](openAPI, "components", "schemas"))
	for i := range definitionCount {
		embedded := schemas.inlined(manifest.Fields{"$ref": "io.k8s.api.core.v1." + embeddedTypes[i%len(embeddedTypes)]})
		definition := definitionOf(i, embedded)
		if err := spoke.Client.Create(ctx, definition); err != nil {
			return 0, err
		}
		text, err := json.Marshal(definition)
		if err != nil {
			return 0, err
		}
		size += len(text)
	}
	return size, nil
}

func definitionOf(i int, embedded manifest.Fields) *unstructured.Unstructured {
	group, plural := fmt.Sprintf("operator%d.example.com", i/5), fmt.Sprintf("thing%ds", i)
	spec := manifest.Fields{"type": "object", "description": fmt.Sprintf("Thing %d of %s.", i, clusterMark), "properties": manifest.Fields{
		"replicas": manifest.Fields{"type": "integer", "default": int64(1)},
		"template": embedded,
	}}
	return &unstructured.Unstructured{Object: manifest.Fields{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": manifest.Fields{"name": plural + "." + group},
		"spec": manifest.Fields{
			"group": group, "scope": "Namespaced", "names": manifest.Fields{"plural": plural, "kind": fmt.Sprint("Thing", i)},
			"versions": manifest.List{manifest.Fields{
				"name": "v1", "served": true, "storage": true,
				"schema": manifest.Fields{"openAPIV3Schema": manifest.Fields{"type": "object", "properties": manifest.Fields{"spec": spec}}},
			}},
		},
	}}
}

// openAPISchemas holds the schemas of an OpenAPI document by name.
type openAPISchemas manifest.Fields

// inlined returns a schema without references, and with only the keywords that a CustomResourceDefinition allows everywhere.
func (all openAPISchemas) inlined(node manifest.Fields) manifest.Fields {
	schema := manifest.Fields{}
	switch parts := manifest.MapsAt(node, "allOf"); {
	case node["$ref"] != nil:
		return all.inlined(manifest.Get[manifest.Fields](all, path.Base(manifest.Get[string](node, "$ref"))))
	case len(parts) > 0:
		schema = all.inlined(parts[0])
	case node["oneOf"] != nil:
		schema["x-kubernetes-int-or-string"] = true
	}
	for key, value := range node {
		child, _ := value.(manifest.Fields)
		text, _ := value.(string)
		switch {
		case slices.Contains([]string{"type", "description", "required"}, key), key == "default" && text != "":
			schema[key] = value
		case key == "items", key == "additionalProperties":
			schema[key] = all.inlined(child)
		case key == "properties":
			properties := manifest.Fields{}
			for name := range child {
				properties[name] = all.inlined(manifest.Get[manifest.Fields](child, name))
			}
			schema[key] = properties
		}
	}
	return schema
}
