package manifest

import "strings"

// requestAnnotations ask a controller to do something once. The controller remembers in the status that it has done so.
var requestAnnotations = []string{
	"argocd.argoproj.io/refresh", "argocd.argoproj.io/hydrate",
	"reconcile.fluxcd.io/requestedAt", "reconcile.fluxcd.io/forceAt", "reconcile.fluxcd.io/resetAt",
}

// DropRequests removes the fields with which someone has asked a controller for a single action. Applying them to
// another cluster would start that action again.
func DropRequests(object Fields) {
	if object["kind"] == "Application" && strings.HasPrefix(Get[string](object, "apiVersion"), "argoproj.io/") {
		delete(object, "operation")
	}
	metadata := Get[Fields](object, "metadata")
	for _, key := range requestAnnotations {
		delete(Get[Fields](metadata, "annotations"), key)
	}
	dropEmptyMetadata(metadata)
}
