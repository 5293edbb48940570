package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/credscan"
	"tideway.dev/tideway/spoke/manifest"
)

// CRDKind is the kind CustomResourceDefinition.
var CRDKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// ErrWithheld is the DecryptErr of an object whose document has placeholders for its credentials.
var ErrWithheld = errors.New("its credentials were withheld, because the mirror had no key: put them into the document, and remove the label " +
	credscan.WithheldLabel)

// ManifestFolder holds the objects that a local folder of manifests describes.
type ManifestFolder struct {
	Dir string
	// Revision says what was read from the history. It is zero if the files were read from the disk.
	Revision Revision
	// HasRecords is true if Tideway keeps recovery records in the folder.
	HasRecords bool
	// Objects are sorted by identity.
	Objects []FolderObject
	// Problems name the files and documents that could not be read.
	Problems []string

	appliers folder.ApplierReport
	// withVariables is kept only if Flux substitutes variables in some object, because it has the definitions.
	withVariables folder.Manifests
}

// String names the folder, and its commit if it has one.
func (f ManifestFolder) String() string {
	if f.Revision.Commit.ID.IsZero() {
		return f.Dir
	}
	return f.Dir + " at " + f.Revision.String()
}

// ResolveNamespaces gives each object, in place, the namespace that it would have on a cluster. A namespaced object that is written without a
// namespace gets fallback. A cluster-scoped object loses the namespace that kustomize may have put on it.
// The cluster's catalog tells which kinds are namespaced, or else a CustomResourceDefinition in the folder does.
func (f ManifestFolder) ResolveNamespaces(catalog *spoke.Catalog, fallback string) {
	isNamespaced := map[schema.GroupKind]bool{}
	for _, o := range f.Objects {
		if o.GroupKind == CRDKind {
			kind, namespaced := o.DefinedKind()
			isNamespaced[kind] = namespaced
		}
	}
	for _, t := range catalog.Types {
		isNamespaced[t.GroupKind()] = t.Namespaced
	}
	for i, o := range f.Objects {
		namespaced, known := isNamespaced[o.GroupKind]
		if known && !namespaced {
			f.Objects[i].Namespace = ""
		} else if namespaced && o.Namespace == "" {
			f.Objects[i].Namespace = fallback
		}
	}
	slices.SortStableFunc(f.Objects, func(a, b FolderObject) int { return a.Compare(b.Identity) })
}

// Selected returns the objects that s selects.
func (f ManifestFolder) Selected(s ObjectSelector) []FolderObject {
	return slices.DeleteFunc(slices.Clone(f.Objects), func(o FolderObject) bool { return !s.Selects(o.Identity, o.Labels) })
}

func (f ManifestFolder) byIdentity() map[manifest.Identity]*FolderObject {
	objects := map[manifest.Identity]*FolderObject{}
	for i := range f.Objects {
		objects[f.Objects[i].Identity] = &f.Objects[i]
	}
	return objects
}

// FolderObject is one Kubernetes object as a folder describes it.
type FolderObject struct {
	manifest.Identity
	// Version is the API version in which the object is written, without the group.
	Version string
	Labels  labels.Set
	// Sensitive is true if the object's values must not be shown.
	Sensitive bool
	// WrittenByTideway is true if Tideway has written the object's document, and false if a person has.
	WrittenByTideway bool
	// Record is the object's recovery record. It is empty if the document has none, or has not been decrypted.
	Record manifest.Record
	// RecordLost is true if the document had a recovery record before a kustomization began to render it.
	RecordLost bool
	// DecryptErr says why the object's secret values cannot be read: decrypting has failed, or it is ErrWithheld.
	// It is nil if the object has been decrypted, or never was encrypted.
	DecryptErr error

	// json holds the object's fields. As JSON they take a tenth of the memory that they would take as maps.
	json []byte
	// applier is nil unless Flux or Argo CD is known to apply the object's document.
	applier *spoke.Applier
}

// NewNamespace returns a Namespace with nothing but a name.
func NewNamespace(name string) FolderObject {
	text, _ := json.Marshal(manifest.Fields{"apiVersion": "v1", "kind": "Namespace", "metadata": manifest.Fields{"name": name}})
	return FolderObject{Identity: manifest.Identity{GroupKind: spoke.NamespaceType.GroupKind(), Name: name}, Version: "v1", json: text}
}

// Fields returns a copy of the object's fields, with o.Namespace as metadata.namespace.
func (o FolderObject) Fields() manifest.Fields {
	// This package has encoded the JSON, so it always decodes.
	fields, _ := manifest.Decode(o.json)
	metadata := manifest.Get[manifest.Fields](fields, "metadata")
	if o.Namespace == "" {
		delete(metadata, "namespace")
	} else {
		metadata["namespace"] = o.Namespace
	}
	return fields
}

// WithFields returns the object with other fields, which may give it another name or namespace.
func (o FolderObject) WithFields(fields manifest.Fields) FolderObject {
	o.Name = manifest.Get[string](fields, "metadata", "name")
	o.Namespace = manifest.Get[string](fields, "metadata", "namespace")
	// Fields hold only JSON values, so they always encode.
	o.json, _ = json.Marshal(fields)
	return o
}

// HasSecretValues reports whether the object is sensitive or has a credential, so that no message may quote its values.
func (o FolderObject) HasSecretValues() bool {
	return o.Sensitive || len(credscan.Find(o.Fields())) > 0
}

// GroupVersionKind returns the object's type, in the version in which it is written.
func (o FolderObject) GroupVersionKind() schema.GroupVersionKind { return o.WithVersion(o.Version) }

// DefinedKind returns the kind that the object, which must be a CustomResourceDefinition, defines.
func (o FolderObject) DefinedKind() (kind schema.GroupKind, namespaced bool) {
	spec := manifest.Get[manifest.Fields](o.Fields(), "spec")
	kind = schema.GroupKind{Group: manifest.Get[string](spec, "group"), Kind: manifest.Get[string](spec, "names", "kind")}
	return kind, spec["scope"] == "Namespaced"
}

// FolderLoader reads folders of manifests on this machine.
type FolderLoader struct {
	// Opener decrypts the files that are encrypted with SOPS.
	Opener    sops.Decrypter
	Sensitive policy.SensitiveTypes
	Progress  ProgressFunc
	// Appliers say how Flux or Argo CD renders the folders.
	Appliers folder.Appliers
}

// Load reads a folder. If at is empty, it reads the files on the disk. Otherwise at is a Git revision or a time, and the
// folder is read from that point in its repository's history.
func (l FolderLoader) Load(dir, at string) (ManifestFolder, error) {
	f := ManifestFolder{Dir: dir}
	read := func(repo git.Dir, path string) error { return l.read(&f, repo, path) }
	var err error
	if at == "" {
		err = folder.InWorkTree(dir, read)
	} else {
		f.Revision, err = findRevision(dir, at)
		if err == nil {
			err = read(f.Revision.repo, f.Revision.path)
		}
	}
	if err != nil {
		return f, err
	}
	if len(f.Objects) == 0 && len(f.Problems) == 0 {
		return f, fmt.Errorf("%s holds no Kubernetes objects", f)
	}
	return f, nil
}

// read adds the objects at path in repo to f. It refuses a path that lies above the folders of mirrors, since their objects
// come from different clusters. A document that cannot be understood becomes one of f.Problems.
func (l FolderLoader) read(f *ManifestFolder, repo git.Dir, path string) error {
	markers, err := folder.FindMarkers(repo, path)
	if err != nil {
		return err
	}
	if _, isMirror := markers[path]; !isMirror && len(markers) > 0 {
		example := slices.Min(slices.Collect(maps.Keys(markers)))
		return fmt.Errorf("%s holds the folders of clusters, such as %s: name one of them", f, phrase.Line(example))
	}
	contents, err := folder.ReadApplied(repo, path, l.Appliers.InCheckout(f.Dir))
	if err != nil {
		return err
	}
	f.HasRecords = contents.HasRecords()
	f.appliers = contents.Appliers()
	for _, problem := range contents.Problems() {
		f.Problems = append(f.Problems, problem.Error())
	}
	ids := f.Revision.identities(contents)
	for i, id := range ids {
		l.Progress("Reading "+f.Dir, i+1, len(ids))
		source, isEarlier := f.Revision.Earlier[id]
		if !isEarlier {
			source = contents
		}
		document, found := source.Find(id)
		if !found {
			if isEarlier && source.MayDescribe(id) {
				f.Problems = append(f.Problems, phrase.Line(id.String())+" cannot be read as it was at that time")
			}
			continue
		}
		object, err := l.readObject(source, document)
		switch {
		case errors.Is(err, git.ErrUnreadable):
			return err
		case err != nil:
			f.Problems = append(f.Problems, err.Error())
		default:
			f.Objects = append(f.Objects, object)
		}
		if object.applier != nil && object.applier.PostBuild != nil {
			f.withVariables = contents
		}
	}
	return nil
}

// readObject returns the object of one document. If the document cannot be decrypted, the object keeps its encrypted fields.
func (l FolderLoader) readObject(contents folder.Manifests, document folder.ManifestEntry) (FolderObject, error) {
	fields, err := contents.Fields(document)
	if err != nil {
		return FolderObject{}, err
	}
	object := FolderObject{
		Identity: document.Identity, Sensitive: diff.IsSensitive(document, l.Sensitive),
		WrittenByTideway: document.Marked, RecordLost: contents.LosesRecord(document), applier: contents.ApplierOf(document),
	}
	var record string
	if document.Encrypted {
		var decrypted manifest.Fields
		decrypted, record, object.DecryptErr = contents.Decrypt(document, l.Opener)
		if object.DecryptErr == nil {
			fields = decrypted
		}
	} else {
		record, err = contents.Record(document)
		if err != nil {
			return FolderObject{}, err
		}
	}
	if document.Withheld {
		object.DecryptErr = ErrWithheld
	}
	object.Record, err = manifest.ParseRecord(record)
	if err != nil {
		return FolderObject{}, fmt.Errorf("%s: %w", phrase.Line(document.File), err)
	}
	object.Version = schema.FromAPIVersionAndKind(manifest.Get[string](fields, "apiVersion"), document.Kind).Version
	object.Labels = manifest.Labels(fields)
	object.json, err = json.Marshal(fields)
	return object, err
}
