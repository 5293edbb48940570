package spoke

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"

	"tideway.dev/tideway/spoke/manifest"
)

// typeServer says what serves a type.
type typeServer int

const (
	// kubernetesServer serves the built-in types and the custom resources.
	kubernetesServer typeServer = iota
	// aggregatedServer serves a type that is not built in, and has no CustomResourceDefinition.
	aggregatedServer
	// unknownServer stands for either, if the credentials may not read the type's CustomResourceDefinition.
	unknownServer
)

// typeDefinition is what can be learnt from a type's CustomResourceDefinition, or from its absence.
type typeDefinition struct {
	server typeServer
	// schema holds the type's defaults. It is nil unless the definition was read, and the objects then keep their defaulted fields.
	schema *manifest.Schema
}

// needsDefinition reports whether a type may have a CustomResourceDefinition, and whether its defaults would matter.
func (k typeCacheKey) needsDefinition() bool { return !k.metadataOnly && !isBuiltIn(k.Group) }

// knownDefinition returns the definition if that takes no request of its own. It may wait for the cluster's list of definitions.
func (r resourceClient) knownDefinition(ctx context.Context) (typeDefinition, bool) {
	if !r.key.needsDefinition() {
		return typeDefinition{}, true
	}
	if r.getsDefinition {
		return typeDefinition{}, false
	}
	return r.cluster.definitions.lookUp(ctx, r.key)
}

// readDefinition gets the type's CustomResourceDefinition, if the type needs one.
func (r resourceClient) readDefinition(ctx context.Context, conn *connection) (typeDefinition, error) {
	if !r.key.needsDefinition() {
		return typeDefinition{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := conn.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", r.key.String()).DoRaw(withMeter(ctx, newObjectMeter()))
	switch {
	case apierrors.IsNotFound(err):
		return typeDefinition{server: aggregatedServer}, nil
	case apierrors.IsForbidden(err):
		return typeDefinition{server: unknownServer}, nil
	case err != nil:
		return typeDefinition{}, err
	}
	defer r.cluster.memory.beginConverting(len(body), kubernetesServer)()
	definition, err := decodeObject(body)
	return typeDefinition{schema: manifest.SchemaOf(definition, r.key.Version)}, err
}

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || scheme.Scheme.IsGroupRegistered(group) ||
		group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}
