package folder

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
)

// pathInput holds the properties of an object that the path of its document depends on.
type pathInput struct {
	*spoke.Type
	namespace, name              string
	sensitive, provisionedVolume bool
}

func pathInputOf(live *LiveObject) pathInput {
	return pathInput{
		Type: live.Type, namespace: live.Object.Namespace, name: live.Object.Name,
		sensitive: live.Sensitive || live.protection.encrypts(), provisionedVolume: live.Object.ProvisionedVolume,
	}
}

const sensitiveSuffix = "{sensitiveSuffix}"

var (
	templateVariable = regexp.MustCompile(`\{[^{}]*\}`)
	// byTypeKey matches a key of spec.placement.byType, which is [group/]version/resource.
	byTypeKey = regexp.MustCompile(`^([a-z0-9.-]+/)?v\d[a-z0-9]*/[a-z0-9-]+$`)
	// portableName matches a name that has only characters that every file system allows, and does not start with a dot.
	portableName = regexp.MustCompile(`^[\w%+@=,~-][\w%+@=,~. -]*$`)
	alphanumeric = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
)

// variables returns the value of each variable that a path template may use.
func (in pathInput) variables() map[string]string {
	scope, dir := "cluster", clusterDir
	if in.namespace != "" {
		scope = "namespaced"
		dir = escape(in.namespace)
	}
	suffix := ""
	if in.sensitive {
		suffix = ".sops"
	}
	return map[string]string{
		"{name}":               escape(in.name),
		"{namespace}":          escape(in.namespace),
		"{namespaceOrCluster}": dir,
		"{resource}":           escape(in.Resource),
		"{group}":              escape(in.Group),
		"{groupPath}":          escape(in.Group),
		"{version}":            escape(in.Version),
		"{apiVersion}":         strings.TrimPrefix(escape(in.Group)+"/"+escape(in.Version), "/"),
		"{kind}":               escapeKind(in.Kind),
		"{scope}":              scope,
		sensitiveSuffix:        suffix,
	}
}

// escapeKind is escape for a kind. An ordinary kind keeps its capital letters, so that paths stay readable.
func escapeKind(kind string) string {
	if alphanumeric.MatchString(kind) && !reservedName.MatchString(strings.ToLower(kind)) {
		return kind
	}
	return escape(kind)
}

// expand fills in a path template, and returns the path relative to the folder. Empty segments are dropped.
// A template that ends in {sensitiveSuffix} gets ".yaml" appended. The errors refer to the template as "it".
func (in pathInput) expand(template v1alpha1.PathTemplate) (string, error) {
	text := string(template)
	if strings.HasSuffix(text, sensitiveSuffix) {
		text += ".yaml"
	}
	variables := in.variables()
	unknown := ""
	text = templateVariable.ReplaceAllStringFunc(text, func(name string) string {
		value, known := variables[name]
		if !known {
			unknown = name
		}
		return value
	})
	if unknown != "" {
		return "", fmt.Errorf("%s is not a variable: use one of %s", unknown, strings.Join(slices.Sorted(maps.Keys(variables)), " "))
	}
	segments := slices.DeleteFunc(strings.Split(text, "/"), func(segment string) bool { return segment == "" })
	for _, segment := range segments {
		if !isValidSegment(segment) {
			return "", fmt.Errorf("it gives the name %q: a name must not start or end with a dot, be reserved or be over 255 bytes, "+
				"and holds only letters, digits, spaces and _-.%%+@=,~", segment)
		}
	}
	switch name := path.Join(segments...); {
	case strings.HasPrefix(string(template), "/"):
		return "", errors.New("it must be relative to the target's path")
	case !hasManifestExtension(name) || isJSON(name):
		return "", errors.New("it must end in .yaml, .yml or " + sensitiveSuffix)
	case kustomize.IsKustomizationFile(name) || path.Base(name) == chartFile:
		return "", fmt.Errorf("%s is a special file to kustomize or Helm: choose another name", path.Base(name))
	default:
		return name, nil
	}
}

// isValidSegment reports whether a file or directory name can be checked out on every operating system.
func isValidSegment(segment string) bool {
	lower := strings.ToLower(segment)
	// "kustomization" is reserved only as the stem of a file name. On Windows, "git~1" is a short name for ".git".
	isReserved := reservedName.MatchString(lower) && lower != "kustomization" || strings.HasPrefix(lower, "git~")
	return portableName.MatchString(segment) && len(segment) <= 255 && strings.TrimRight(segment, ". ") == segment && !isReserved
}

// ValidatePlacement checks a GitTarget's spec.placement, and returns an error for the first key or template that cannot be used.
func ValidatePlacement(placement v1alpha1.Placement) error {
	for _, key := range slices.Sorted(maps.Keys(placement.ByType)) {
		template := placement.ByType[key]
		if !byTypeKey.MatchString(key) || strings.HasPrefix(key, "core/") {
			return fmt.Errorf("correct the key %q of spec.placement.byType: "+
				"it is [group/]version/resource, such as v1/configmaps or apps/v1/deployments", key)
		}
		if err := validateTemplate(fmt.Sprintf("byType[%q]", key), template); err != nil {
			return err
		}
		if key == "v1/secrets" && !strings.Contains(string(template), "{name}") {
			return fmt.Errorf("correct spec.placement.byType[%q]: it needs {name}, because each Secret has a file to itself", key)
		}
	}
	if placement.Default == "" {
		return nil
	}
	return validateTemplate("default", placement.Default)
}

// validateTemplate checks the template in a field of spec.placement by expanding it for a sample object.
func validateTemplate(field string, template v1alpha1.PathTemplate) error {
	sample := pathInput{Type: &spoke.Type{Kind: "Deployment"}, namespace: "shop", name: "web"}
	sample.Group, sample.Version, sample.Resource = "apps", "v1", "deployments"
	if _, err := sample.expand(template); err != nil {
		return fmt.Errorf("correct spec.placement.%s: %w", field, err)
	}
	return nil
}
