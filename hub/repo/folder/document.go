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
	"tideway.dev/tideway/spoke/credscan"
	"tideway.dev/tideway/spoke/manifest"
)

// indexedDocument is what an Index keeps about one object of the folder: either a plain document, or an object
// that one of the folder's kustomizations renders. A plain document's content is not kept, to save memory.
type indexedDocument struct {
	manifest.Identity
	document.FileLine
	// digest changes whenever the document does. For a plain document that is alone in its file, it is the file's blob ID.
	digest git.ID
	// marked is true if the document starts with manifest.Mark, or if Tideway has encrypted it.
	marked      bool
	aloneInFile bool
	// canonical is true if the file is known to be exactly as Tideway writes files, so that it can be rewritten without parsing it.
	canonical bool
	// encrypted is true for a SOPS document, and for an object that is generated from SOPS files.
	encrypted bool
	// plaintextDigest is the keyed digest that Tideway stores in a document when it encrypts it. It is "" in other people's files.
	plaintextDigest string
	// withheld is true for a document that has placeholders for its credentials.
	withheld bool
	// scannedWith is the format under which exposedCredentials has found nothing in the document, or nil.
	scannedWith *DocumentFormat

	// build is the build that renders the object, and rendered is the result. Both are nil for a plain document.
	build    *kustomize.Build
	rendered *kustomize.RenderedObject
}

// isApplied reports whether the object comes from the build of an applier.
func (d *indexedDocument) isApplied() bool { return d.build != nil && d.build.Applier != nil }

// isAppliedBy is isApplied for the applier of a name.
func (d *indexedDocument) isAppliedBy(name string) bool {
	return d.isApplied() && d.build.Applier.Name == name
}

// isGenerated reports whether the object comes from a kustomize generator.
func (d *indexedDocument) isGenerated() bool { return d.rendered != nil && d.rendered.Generated }

// isPartlyEncrypted reports whether Tideway has encrypted only the document's credentials.
func (d *indexedDocument) isPartlyEncrypted() bool {
	return strings.HasPrefix(d.plaintextDigest, partialDigestPrefix)
}

// hasHashedName reports whether the object is generated, and its name ends in a hash of its content.
func (d *indexedDocument) hasHashedName() bool {
	return d.rendered != nil && d.rendered.NameBeforeHash != ""
}

// identityBeforeHash returns the identity of a generated object without the hash in its name. It returns false if there is no hash.
func (d *indexedDocument) identityBeforeHash() (manifest.Identity, bool) {
	if !d.hasHashedName() {
		return manifest.Identity{}, false
	}
	return manifest.Identity{GroupKind: d.GroupKind, Namespace: d.Namespace, Name: d.rendered.NameBeforeHash}, true
}

// detectProtection records whether the document's fields are withheld or encrypted with SOPS, and whether Tideway encrypted them.
func (d *indexedDocument) detectProtection(fields manifest.Fields) {
	d.withheld = credscan.IsWithheld(fields)
	d.encrypted = manifest.Get[manifest.Fields](fields, "sops") != nil
	if d.encrypted {
		d.plaintextDigest = manifest.Get[string](fields, "metadata", "annotations", manifest.DigestAnnotation)
		d.marked = d.marked || d.plaintextDigest != ""
	}
}

func hasManifestExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) || isVolumeFile(name)
}

func isJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

// indexParsedFile returns the documents and the problems of a plain file.
// It skips the objects that only configure a tool, and are never applied to a cluster.
func indexParsedFile(file git.File, parsed *document.ManifestFile) (docs []*indexedDocument, _ []document.FileProblem) {
	for _, o := range parsed.Objects {
		local := manifest.Get[string](o.Fields, "metadata", "annotations", "config.kubernetes.io/local-config")
		if o.Group == "kustomize.config.k8s.io" || local != "" && local != "false" {
			continue
		}
		doc := &indexedDocument{
			Identity:    o.Identity,
			FileLine:    o.FileLine,
			digest:      file.ID,
			marked:      document.HasMark(o.Text),
			aloneInFile: parsed.ValueCount == 1 && o.Text != nil,
		}
		doc.detectProtection(o.Fields)
		if !doc.aloneInFile {
			// The file's ID would also change with the other documents of the file.
			text, _ := json.Marshal(o.Fields)
			doc.digest = git.BlobID(text)
		}
		docs = append(docs, doc)
	}
	// Other tools keep JSON files with comments, such as tsconfig.json. Invalid JSON is a problem only if it mentions a kind.
	problems := slices.DeleteFunc(slices.Clone(parsed.Problems), func(p document.FileProblem) bool {
		return isJSON(file.Path) && !p.MentionsKind()
	})
	return docs, problems
}

// indexBuild returns a document for each object that a build renders.
func indexBuild(b *kustomize.Build) (docs []*indexedDocument) {
	for _, o := range b.Objects {
		doc := &indexedDocument{
			Identity:    o.Identity,
			FileLine:    o.FileLine,
			digest:      git.BlobID(o.JSON),
			marked:      o.Marked,
			aloneInFile: o.AloneInFile,
			encrypted:   o.FromEncryptedFiles,
			build:       b,
			rendered:    o,
		}
		if b.Applier != nil && b.Applier.PostBuild != nil && bytes.ContainsRune(o.JSON, '$') {
			// The object that Flux applies changes with the variables.
			variables, _ := json.Marshal(b.Applier.Spec["postBuild"])
			doc.digest = git.BlobID(slices.Concat(o.JSON, variables))
		}
		// Decoding every object would be slow, so look at the bytes first.
		if bytes.Contains(o.JSON, []byte(`"sops":{`)) || bytes.Contains(o.JSON, []byte(credscan.WithheldLabel)) {
			doc.detectProtection(o.Fields())
		}
		docs = append(docs, doc)
	}
	return docs
}

// canonicalHeader matches the first lines of a document as Tideway writes it.
// Its groups are the apiVersion, the kind, the name and the namespace.
var canonicalHeader = regexp.MustCompile(
	`^apiVersion: ([\w./-]+)\nkind: (\w+)\nmetadata:\n  name: ([a-z][a-z0-9.-]*)\n(?:  namespace: ([a-z][a-z0-9-]*)\n)?`)

// indexByHeader indexes a file from its first lines, which is much faster than parsing it. That works for a file with one
// unprotected document that starts the way Tideway writes documents. For any other file, indexByHeader returns nil.
// If the rest of the file does not parse, that is found out later, when the document is compared with its object.
func indexByHeader(file git.File, text []byte) *indexedDocument {
	rest, marked := bytes.CutPrefix(text, []byte(manifest.Mark))
	isProtected := bytes.Contains(rest, []byte("\nsops:")) || bytes.Contains(rest, []byte(credscan.WithheldLabel))
	if !marked || bytes.Contains(rest, []byte("\n---")) || isProtected {
		return nil
	}
	match := canonicalHeader.FindSubmatch(rest[:min(len(rest), 1024)])
	if match == nil {
		return nil
	}
	apiVersion, kind, name, namespace := match[1], match[2], match[3], match[4]
	// The document may have a namespace further down, or in a spelling that the pattern does not match.
	if namespace == nil && bytes.Contains(rest, []byte("\n  namespace:")) {
		return nil
	}
	return &indexedDocument{
		Identity: manifest.Identity{
			GroupKind: schema.FromAPIVersionAndKind(string(apiVersion), string(kind)).GroupKind(),
			Name:      string(name),
			Namespace: string(namespace),
		},
		FileLine:    document.FileLine{File: file.Path, Line: 2},
		digest:      file.ID,
		marked:      true,
		aloneInFile: true,
	}
}
