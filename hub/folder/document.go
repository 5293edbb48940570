package folder

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/spoke/manifest"
)

// maxFileSize is the largest file that is parsed. A larger one is left alone.
const maxFileSize = 16 << 20

// document is one YAML document of a file. Its identity is zero if it is not a Kubernetes object.
type document struct {
	Identity
	labels map[string]string
	// digest is set for a document that Tideway encrypted.
	digest     string
	start, end int
}

// outline is what a file holds.
type outline struct {
	marked    bool
	documents []document
}

// describesOnly reports whether the file holds this object and nothing else.
func (o outline) describesOnly(id Identity) bool {
	return len(o.documents) == 1 && o.documents[0].Identity == id
}

// Memo remembers the outlines of files by their content, so that a file is parsed once. The zero Memo is empty.
type Memo struct{ current, previous map[git.ID]outline }

// age forgets what has not been asked for since the last call.
func (m *Memo) age() { m.previous, m.current = m.current, nil }

func (m *Memo) outline(dir git.Dir, file git.File) (outline, error) {
	o, ok := m.current[file.ID]
	if !ok {
		o, ok = m.previous[file.ID]
	}
	if !ok && dir.Size(file) <= maxFileSize {
		content, err := dir.Read(file)
		if err != nil {
			return outline{}, err
		}
		o = parseOutline(content)
	}
	if m.current == nil {
		m.current = map[git.ID]outline{}
	}
	m.current[file.ID] = o
	return o, nil
}

var (
	separator = regexp.MustCompile(`(?m)^---([ \t\r]|$)`)
	// unsplittable matches where documents could be divided in a way that separator misses: by old line endings,
	// in UTF-16, or after an end marker.
	unsplittable = regexp.MustCompile(`[\r\x{85}\x{2028}\x{2029}](---|\.\.\.)|\x00|(?m)^\.\.\.\s+[^\s-]`)
)

func parseOutline(content []byte) outline {
	o := outline{marked: isMarked(content)}
	if unsplittable.Match(content) {
		return o
	}
	start := 0
	for _, match := range append(separator.FindAllIndex(content, -1), []int{len(content)}) {
		end := match[0]
		if fields, err := manifest.Parse(content[start:end]); err != nil || fields != nil {
			doc := document{Identity: identityOf(fields), labels: manifest.Labels(fields), start: start, end: end}
			if fields["sops"] != nil {
				doc.digest = manifest.Get[string](fields, "metadata", "annotations", manifest.DigestAnnotation)
			}
			o.documents, o.marked = append(o.documents, doc), o.marked || doc.digest != ""
		}
		start = end
	}
	return o
}

// isMarked also knows the mark after an editor has added a byte order mark or changed the line endings.
func isMarked(content []byte) bool {
	line, _, _ := bytes.Cut(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\n"))
	return string(bytes.TrimSpace(line)) == strings.TrimSpace(Mark)
}

func identityOf(fields manifest.Fields) Identity {
	kind := schema.FromAPIVersionAndKind(manifest.Get[string](fields, "apiVersion"), manifest.Get[string](fields, "kind"))
	name := manifest.Get[string](fields, "metadata", "name")
	if kind.Version == "" || kind.Kind == "" || name == "" {
		return Identity{}
	}
	return Identity{GroupKind: kind.GroupKind(), Namespace: manifest.Get[string](fields, "metadata", "namespace"), Name: name}
}

// without returns the file less the documents of these objects, or nil if no document is left.
func (o outline) without(content []byte, gone []Identity) []byte {
	var rest []byte
	kept, from := false, 0
	for _, doc := range o.documents {
		if slices.Contains(gone, doc.Identity) {
			rest, from = append(rest, content[from:doc.start]...), doc.end
		} else {
			kept = true
		}
	}
	if !kept {
		return nil
	}
	return append(rest, content[from:]...)
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}
