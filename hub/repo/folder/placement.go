package folder

import (
	"cmp"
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

// pathInput is what a path is made from.
type pathInput struct {
	*spoke.Type
	namespace, name string
	sensitive       bool
}

func pathInputOf(item *Item) pathInput {
	return pathInput{Type: item.Type, namespace: item.Object.Namespace, name: item.Object.Name, sensitive: item.Sensitive}
}

const sensitiveSuffix = "{sensitiveSuffix}"

var (
	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
	typeKey     = regexp.MustCompile(`^([a-z0-9.-]+/)?v\d[a-z0-9]*/[a-z0-9-]+$`)
	// portable matches a segment that checks out everywhere and means nothing to Git.
	portable = regexp.MustCompile(`^[\w%+@=,~-][\w%+@=,~. -]*$`)
)

func (s pathInput) variables() map[string]string {
	scope, dir, suffix := "cluster", clusterDir, ""
	if s.namespace != "" {
		scope, dir = "namespaced", escape(s.namespace)
	}
	if s.sensitive {
		suffix = ".sops"
	}
	return map[string]string{
		"{name}": escape(s.name), "{namespace}": escape(s.namespace), "{namespaceOrCluster}": dir,
		"{resource}": escape(s.Resource), "{group}": escape(s.Group), "{groupPath}": escape(s.Group), "{version}": escape(s.Version),
		"{apiVersion}": strings.TrimPrefix(escape(s.Group)+"/"+escape(s.Version), "/"),
		"{kind}":       kindName(s.Kind), "{scope}": scope, sensitiveSuffix: suffix,
	}
}

var plainKind = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

func kindName(kind string) string {
	if plainKind.MatchString(kind) && !reserved.MatchString(strings.ToLower(kind)) {
		return kind
	}
	return escape(kind)
}

// expand returns a path relative to the folder. At the end of a template, the suffix includes the extension.
func (s pathInput) expand(template v1alpha1.PathTemplate) (string, error) {
	text, variables := string(template), s.variables()
	if strings.HasSuffix(text, sensitiveSuffix) {
		text += ".yaml"
	}
	var err error
	text = placeholder.ReplaceAllStringFunc(text, func(name string) string {
		value, known := variables[name]
		if !known {
			err = fmt.Errorf("%s is no variable: use %s", name, strings.Join(slices.Sorted(maps.Keys(variables)), " "))
		}
		return value
	})
	segments := slices.DeleteFunc(strings.Split(text, "/"), func(segment string) bool { return segment == "" })
	for _, segment := range segments {
		stem := strings.ToLower(segment)
		if !portable.MatchString(segment) || len(segment) > 255 || strings.TrimRight(segment, ". ") != segment ||
			reserved.MatchString(stem) && stem != "kustomization" || strings.HasPrefix(stem, "git~") {
			err = cmp.Or(err, fmt.Errorf("it gives the name %q: a name must not start or end with a dot, be reserved or be over 255 bytes, and holds only letters, digits, spaces and _-.%%+@=,~", segment))
		}
	}
	switch name := path.Join(segments...); {
	case err != nil:
		return "", err
	case strings.HasPrefix(string(template), "/"):
		return "", errors.New("it must be relative to the target's path")
	case !isManifest(name) || isJSON(name):
		return "", errors.New("it must end in .yaml, .yml or " + sensitiveSuffix)
	case kustomize.IsKustomizationFile(name) || path.Base(name) == chartFile:
		return "", fmt.Errorf("%s means something else", path.Base(name))
	default:
		return name, nil
	}
}

// ValidatePlacement returns what is wrong with the first template that cannot be used.
func ValidatePlacement(placement v1alpha1.Placement) error {
	check := func(field string, template v1alpha1.PathTemplate) error {
		sample := pathInput{Type: &spoke.Type{Kind: "Deployment"}, namespace: "shop", name: "web"}
		sample.Group, sample.Version, sample.Resource = "apps", "v1", "deployments"
		if _, err := sample.expand(template); err != nil {
			return fmt.Errorf("correct spec.placement.%s: %w", field, err)
		}
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(placement.ByType)) {
		template := placement.ByType[key]
		switch err := check(fmt.Sprintf("byType[%q]", key), template); {
		case !typeKey.MatchString(key) || strings.HasPrefix(key, "core/"):
			return fmt.Errorf("correct the key %q of spec.placement.byType: it is [group/]version/resource, such as v1/configmaps or apps/v1/deployments", key)
		case err != nil:
			return err
		case key == "v1/secrets" && !strings.Contains(string(template), "{name}"):
			return fmt.Errorf("correct spec.placement.byType[%q]: it needs {name}, because each Secret has a file to itself", key)
		}
	}
	if placement.Default == "" {
		return nil
	}
	return check("default", placement.Default)
}

// candidateFile is a path that a new document may go to.
type candidateFile struct {
	path string
	// joinable is true if the document may be added to a file that is there.
	joinable bool
}

// sites returns where a new document goes, and where else if that is taken. beside is nil without a kustomization to join.
func (f Folder) sites(s pathInput, beside *kustomize.Kustomization) ([]candidateFile, error) {
	fallback := candidateFile{path: path.Join(f.Index.path, Path(s.GroupResource(), s.namespace, s.name, s.sensitive))}
	template := f.Placement.Default
	if len(f.Placement.ByType) > 0 {
		template = cmp.Or(f.Placement.ByType[s.APIVersion()+"/"+s.Resource], template)
	}
	switch {
	case template != "" && (!s.sensitive || strings.Contains(string(template), "{name}")):
		name, err := s.expand(template)
		if err != nil {
			return nil, fmt.Errorf("spec.placement does not suit it: %w", err)
		}
		return []candidateFile{{path: path.Join(f.Index.path, name), joinable: !s.sensitive}, fallback}, nil
	case beside != nil:
		return append(s.besides(beside, ""), fallback), nil
	default:
		return []candidateFile{fallback}, nil
	}
}

// besides returns the names for a file in a kustomization's directory, the shortest first.
func (s pathInput) besides(k *kustomize.Kustomization, suffix string) (sites []candidateFile) {
	if s.sensitive {
		suffix = ".sops"
	}
	short := strings.ToLower(s.Kind) + "-" + s.name
	for _, name := range []string{short, strings.TrimPrefix(s.namespace+"-"+short, "-") + strings.TrimSuffix("."+s.Group, ".")} {
		sites = append(sites, candidateFile{path: path.Join(k.Dir(), escape(name)+suffix+".yaml")})
	}
	return sites
}

// patchPath returns the file of the patch that Tideway keeps for an object in a root.
func (s pathInput) patchPath(root *kustomize.Kustomization) string {
	s.sensitive = false
	if names := s.besides(root, ".patch"); root.Namespace != "" || s.namespace == "" {
		return names[0].path
	}
	s.Type = &spoke.Type{Kind: s.Kind}
	return s.besides(root, ".patch")[1].path
}

// onlyRoot returns the kustomization that new documents of a namespace join, or nil.
func (ix *Index) onlyRoot(namespace string) *kustomize.Kustomization {
	for _, b := range ix.builds {
		if len(ix.builds) == 1 && mayRenderIn(b.Root, namespace) {
			return b.Root
		}
	}
	return nil
}

// isOwn reports whether Tideway has created a document. A copy that someone made has the mark too, but lies elsewhere.
func (f Folder) isOwn(d *indexedDocument, t *spoke.Type) bool {
	s := pathInput{Type: t, namespace: d.Namespace, name: d.Name, sensitive: d.sealed}
	if !d.marked {
		return false
	}
	if !t.Namespaced {
		s.namespace = ""
	}
	sites, _ := f.sites(s, nil)
	if d.build != nil {
		sites = append(sites, s.besides(d.build.Root, "")...)
	}
	return slices.ContainsFunc(sites, func(at candidateFile) bool { return at.path == d.File })
}
