package manifest

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
)

// settledGroups are the built-in API groups that gain no kinds, so that a kind which this release does not know is a mistake.
var settledGroups = []string{"", "apps", "batch", "policy", "rbac.authorization.k8s.io"}

// WhyInvalid returns why no cluster would accept a document, as far as its type, its name and its namespace show. It returns ""
// if they show nothing. A value with a variable is not judged, and neither is an encrypted one.
func WhyInvalid(document Fields) string {
	id, _ := IdentityOf(document)
	apiVersion := Get[string](document, "apiVersion")
	kind := schema.FromAPIVersionAndKind(apiVersion, id.Kind)
	isSettled := slices.Contains(settledGroups, kind.Group)
	isOpen := func(value string) bool { return value == "" || HasVariable(value) || strings.HasPrefix(value, "ENC[") }
	switch {
	case isOpen(apiVersion) || isOpen(id.Kind):
		return ""
	case len(validation.IsDNS1035Label(strings.ToLower(id.Kind))) > 0:
		return fmt.Sprintf("%q cannot be the name of a kind", id.Kind)
	case len(validation.IsDNS1035Label(kind.Version)) > 0, kind.Group != "" && len(validation.IsDNS1123Subdomain(kind.Group)) > 0:
		return fmt.Sprintf("%q cannot be an apiVersion", apiVersion)
	case isSettled && !scheme.Scheme.Recognizes(kind):
		return fmt.Sprintf("Kubernetes has no kind %q in the apiVersion %q", id.Kind, apiVersion)
	case !isOpen(id.Namespace) && len(validation.IsDNS1123Label(id.Namespace)) > 0:
		return fmt.Sprintf("%q cannot be the name of a namespace", id.Namespace)
	case isOpen(id.Name):
		return ""
	case len(content.IsPathSegmentName(id.Name)) > 0, isSettled && kind.Group != rbacGroup && len(validation.IsDNS1123Subdomain(id.Name)) > 0:
		return fmt.Sprintf("%q cannot be the name of a %s", id.Name, id.Kind)
	default:
		return ""
	}
}
