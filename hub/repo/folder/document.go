package folder

import (
	"bytes"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke/manifest"
)

// indexedDocument is a document in the folder, or an object that a kustomization there renders.
type indexedDocument struct {
	manifest.Identity
	document.FileLine
	// digest changes with the document. For one that is alone in its file, it is the file's id.
	digest        git.ID
	marked, alone bool
	// pristine is true if the file is known to be just as Tideway writes it.
	pristine bool
	// sealed is true if it is encrypted. seal is the digest in it, if Tideway did that.
	sealed bool
	seal   string

	// These are nil for a plain document.
	build    *kustomize.Build
	rendered *kustomize.RenderedObject
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func isJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

func (d *indexedDocument) noteSeal(fields manifest.Fields) {
	d.sealed = manifest.Get[manifest.Fields](fields, "sops") != nil
	if d.sealed {
		d.seal = manifest.Get[string](fields, "metadata", "annotations", manifest.DigestAnnotation)
		d.marked = d.marked || d.seal != ""
	}
}

// describe returns the descriptions in a file, and its problems.
func describe(file git.File, content *document.ManifestFile) (all []*indexedDocument, _ []document.Problem) {
	for _, o := range content.Objects {
		local := manifest.Get[string](o.Fields, "metadata", "annotations", "config.kubernetes.io/local-config")
		if o.Group == "kustomize.config.k8s.io" || local != "" && local != "false" {
			continue
		}
		d := &indexedDocument{Identity: o.Identity, FileLine: o.FileLine, digest: file.ID, marked: o.Marked(), alone: content.ValueCount == 1 && o.Text != nil}
		d.noteSeal(o.Fields)
		if !d.alone {
			text, _ := json.Marshal(o.Fields)
			d.digest = git.BlobID(text)
		}
		all = append(all, d)
	}
	// Other tools keep JSON with comments.
	return all, slices.DeleteFunc(slices.Clone(content.Problems), func(p document.Problem) bool { return isJSON(file.Path) && !p.MentionsKind() })
}

func describeBuild(b *kustomize.Build) (all []*indexedDocument) {
	for _, o := range b.Objects {
		d := &indexedDocument{
			Identity: o.Identity, FileLine: o.FileLine, digest: git.BlobID(o.JSON), marked: o.Marked, alone: o.AloneInFile, sealed: o.FromEncryptedFiles,
			build: b, rendered: o,
		}
		if bytes.Contains(o.JSON, []byte(`"sops":{`)) {
			d.noteSeal(o.Fields())
		}
		all = append(all, d)
	}
	return all
}

var ownHeader = regexp.MustCompile(`^apiVersion: ([\w./-]+)\nkind: (\w+)\nmetadata:\n  name: ([a-z][a-z0-9.-]*)\n(?:  namespace: ([a-z][a-z0-9-]*)\n)?`)

// indexByHeader describes a file that starts as Tideway's own do, without parsing it. It returns nil for any other.
// If the rest does not parse, that shows when it is compared with its object.
func indexByHeader(file git.File, text []byte) *indexedDocument {
	rest, marked := bytes.CutPrefix(text, []byte(manifest.Mark))
	if !marked || bytes.Contains(rest, []byte("\n---")) || bytes.Contains(rest, []byte("\nsops:")) {
		return nil
	}
	match := ownHeader.FindSubmatch(rest[:min(len(rest), 1024)])
	if match == nil || match[4] == nil && bytes.Contains(rest, []byte("\n  namespace:")) {
		return nil
	}
	return &indexedDocument{
		Identity: manifest.Identity{
			GroupKind: schema.FromAPIVersionAndKind(string(match[1]), string(match[2])).GroupKind(), Name: string(match[3]), Namespace: string(match[4]),
		},
		FileLine: document.FileLine{File: file.Path, Line: 2}, digest: file.ID, marked: true, alone: true,
	}
}
