package kustomize

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// digest identifies some input of kustomize by its content.
type digest [sha256.Size]byte

func digestOf(values ...string) digest {
	var text []byte
	for _, value := range values {
		text = binary.AppendUvarint(text, uint64(len(value)))
		text = append(text, value...)
	}
	return sha256.Sum256(text)
}

// fileSummary is what a render has to know about a file. It is far smaller than the parsed file.
type fileSummary struct {
	// hasOtherValues is true if some document is not a Kubernetes object with a name.
	hasOtherValues bool

	id       git.ID
	problems []document.FileProblem
	objects  []sourceDocument
	// documents are the file's documents as kustomize reads them. Only a build that is split into parts needs them.
	// They are those of the content with the ID documentsOf, which can be another version of the file.
	documents   []*documentSummary
	documentsOf git.ID
}

// summarizeFile returns the summary of a file.
func (f *buildFS) summarizeFile(file git.File) (*fileSummary, error) {
	previous, ok := f.renderer.files.get(file.Path)
	if ok && previous.id == file.ID {
		return previous, nil
	}
	parsed, err := f.cache.Read(f.repo, file)
	if err != nil {
		return nil, err
	}
	summary := &fileSummary{id: file.ID, problems: parsed.Problems, hasOtherValues: parsed.ValueCount > len(parsed.Objects)}
	for _, o := range parsed.Objects {
		summary.objects = append(summary.objects, sourceDocument{
			Identity: o.Identity, FileLine: o.FileLine, marked: document.HasMark(o.Text), aloneInFile: parsed.ValueCount == 1,
		})
	}
	if ok {
		summary.documents = previous.documents
		summary.documentsOf = previous.documentsOf
	}
	f.renderer.files.put(file.Path, summary)
	return summary, nil
}

// resourceDocuments returns the documents that kustomize finds in a file in "resources".
func (f *buildFS) resourceDocuments(file git.File) ([]*documentSummary, error) {
	summary, err := f.summarizeFile(file)
	if err != nil {
		return nil, err
	}
	id := file.ID
	if content, ok := f.overrides[file.Path]; ok {
		id = git.BlobID(content)
	}
	if summary.documentsOf != id {
		content, err := f.content(file)
		if err != nil {
			return nil, err
		}
		summary.documents = summarizeDocuments(content, summary.documents)
		summary.documentsOf = id
	}
	return summary.documents, nil
}

// documentSummary is one object or one merge patch, with what decides how it relates to the rest of a build. It is immutable.
type documentSummary struct {
	// text is a file that holds only this document.
	text   string
	digest digest
	// invalid is true if kustomize rejects the text. The fields below are then empty.
	invalid bool
	yaml.TypeMeta
	name, namespace string
	// values are the scalars that are short enough to be names, and images are the scalars that an entry of "images" can match.
	values, images []string
	labels         possibleLabels
	// hasDirective is true for a patch that can remove an object, or the annotations in which kustomize keeps its earlier names.
	hasDirective bool
	// hasBuildAnnotation is true if the document itself has one of the annotations that kustomize uses during a build.
	hasBuildAnnotation bool
}

const (
	buildAnnotationPrefix = "internal.config.kubernetes.io"
	// maxNameLength is the longest name of an object that a build can have and still be split into parts.
	maxNameLength = 253
)

// summarizeDocuments splits a file, which must be within the YAML limits, into its documents.
// It reuses those of previous that are unchanged.
func summarizeDocuments(content []byte, previous []*documentSummary) (docs []*documentSummary) {
	defer func() {
		// Kyaml panics on some documents, such as one whose annotations are a list.
		if recover() != nil {
			docs = invalidFile(content)
		}
	}()
	known := make(map[string]*documentSummary, len(previous))
	for _, doc := range previous {
		known[doc.text] = doc
	}
	texts, ok := cutAtSeparators(content)
	if !ok {
		return summarizeNodes(content)
	}
	for _, text := range texts {
		if doc, ok := known[string(text)]; ok && !doc.invalid {
			docs = append(docs, doc)
			continue
		}
		// Kustomize reads a List that is alone in its file differently from a List among other documents.
		if listKind.Match(text) {
			return summarizeNodes(content)
		}
		nodes, err := resource.NewFactory(nil).RNodesFromBytes(text)
		if err != nil || len(nodes) > 1 {
			return summarizeNodes(content)
		}
		if len(nodes) == 1 {
			docs = append(docs, summarizeNode(string(text), nodes[0]))
		}
	}
	return docs
}

var listKind = regexp.MustCompile(`(?m)^kind:.*List\b`)

// cutAtSeparators splits a file where kustomize does, and drops the separators.
// It returns false if anything but a comment follows a separator on its line.
func cutAtSeparators(content []byte) (texts [][]byte, ok bool) {
	for {
		at := bytes.Index(content, []byte("\n---"))
		if at < 0 {
			return append(texts, content), true
		}
		line, rest, terminated := bytes.Cut(content[at+len("\n---"):], []byte("\n"))
		if !terminated {
			return append(texts, content), true
		}
		if line := bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			return nil, false
		}
		texts = append(texts, content[:at+1])
		content = rest
	}
}

// summarizeNodes is summarizeDocuments for a file that cannot be cut as text, such as a List. Each object is written anew.
// If that fails, the result is the whole file as one invalid document.
func summarizeNodes(content []byte) (docs []*documentSummary) {
	nodes, err := resource.NewFactory(nil).RNodesFromBytes(content)
	if err != nil {
		return invalidFile(content)
	}
	for _, node := range nodes {
		text, err := node.String()
		if err != nil {
			return invalidFile(content)
		}
		docs = append(docs, summarizeNode(text, node))
	}
	return docs
}

// invalidFile returns a whole file as one invalid document.
func invalidFile(content []byte) []*documentSummary {
	return []*documentSummary{{text: string(content), digest: digestOf(string(content)), invalid: true}}
}

func summarizeNode(text string, node *yaml.RNode) *documentSummary {
	doc := &documentSummary{
		text: text, digest: digestOf(text),
		TypeMeta: yaml.TypeMeta{APIVersion: node.GetApiVersion(), Kind: node.GetKind()},
		name:     node.GetName(), namespace: node.GetNamespace(), labels: labelsOf(node),
	}
	eachScalar("", node.YNode(), func(key, value string) {
		if len(value) <= maxNameLength {
			doc.values = append(doc.values, value)
		}
		if key == "image" || key == "reference" {
			doc.images = append(doc.images, value)
		}
	})
	slices.Sort(doc.values)
	doc.values = slices.Clone(slices.Compact(doc.values))
	for key := range node.GetAnnotations() {
		doc.hasBuildAnnotation = doc.hasBuildAnnotation || strings.HasPrefix(key, buildAnnotationPrefix)
	}
	for _, key := range []string{"metadata", "annotations", ""} {
		doc.hasDirective = doc.hasDirective || node.YNode().Kind != yaml.MappingNode || node.Field("$patch") != nil
		field := node.Field(key)
		if field == nil {
			break
		}
		node = field.Value
	}
	return doc
}

// eachScalar calls visit for each scalar in a node, with the nearest key above that scalar. Keys are not visited.
func eachScalar(key string, node *yaml.Node, visit func(key, value string)) {
	switch node.Kind {
	case yaml.ScalarNode:
		visit(key, node.Value)
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			eachScalar(pair[0].Value, pair[1], visit)
		}
	default:
		for _, child := range node.Content {
			eachScalar(key, child, visit)
		}
	}
}

// identity returns the identity that the document is written with.
func (d *documentSummary) identity() manifest.Identity {
	id := manifest.Identity{Namespace: d.namespace, Name: d.name}
	id.Kind = d.Kind
	if group, _, ok := strings.Cut(d.APIVersion, "/"); ok {
		id.Group = group
	}
	return id
}
