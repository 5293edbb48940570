package restore

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/manifest"
)

// Helm puts these annotations on every object of a release.
const (
	helmNameAnnotation      = "meta.helm.sh/release-name"
	helmNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// helmReleases is a set of Helm releases.
type helmReleases = sets.Set[types.NamespacedName]

// helmReleaseOf returns the release of which an object is a revision's record. It returns false for any other object.
// Labels stay readable in an encrypted document, so the object need not be decrypted.
func helmReleaseOf(o export.FolderObject) (types.NamespacedName, bool) {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Labels["name"]}, manifest.IsHelmRecord(o.Identity, o.Labels["owner"])
}

// installedBy returns the Helm release that has installed an object. Its name is "" if there is none.
func installedBy(object manifest.Fields) types.NamespacedName {
	annotations := manifest.Get[manifest.Fields](object, "metadata", "annotations")
	return types.NamespacedName{
		Namespace: manifest.Get[string](annotations, helmNamespaceAnnotation), Name: manifest.Get[string](annotations, helmNameAnnotation),
	}
}

// isPendingRevision reports whether Helm was still installing, upgrading or rolling back to a revision.
func isPendingRevision(record export.FolderObject) bool {
	return strings.HasPrefix(record.Labels["status"], "pending-")
}

// reinstalledReleases returns the releases of which the cluster has a record that the folder lacks, or has otherwise.
// Adding the folder's records to those would make an old revision the latest.
func reinstalledReleases(folder objectSet, live export.ListedObjects) helmReleases {
	releases := helmReleases{}
	for id, object := range live.All() {
		if !manifest.IsHelmRecord(id, object.Labels["owner"]) {
			continue
		}
		o, inFolder := folder[id]
		differs := !inFolder
		if inFolder && o.DecryptErr == nil {
			_, differs = o.AdaptToLive(object, nil)
		}
		if differs {
			releases.Insert(types.NamespacedName{Namespace: id.Namespace, Name: object.Labels["name"]})
		}
	}
	return releases
}

// maxHelmRecord limits the size of a release's record after it has been decompressed.
const maxHelmRecord = 64 << 20

var (
	errHelmRecord     = errors.New("it is not a release record as Helm writes it")
	documentSeparator = regexp.MustCompile(`(?m)^---\n`)
)

// mapHelmRecord maps the namespace of a release, and the objects in its manifest. The next upgrade deletes the objects
// of that manifest which the chart no longer renders, so the manifest must not name the old namespace.
func (m Mapping) mapHelmRecord(record manifest.Fields) error {
	data := manifest.Get[manifest.Fields](record, "data")
	// A Secret adds a second layer of base64 to Helm's own.
	layers := 1
	if record["kind"] == secretKind.Kind {
		layers = 2
	}
	release, err := decodeHelmRelease(manifest.Get[string](data, "release"), layers)
	if err != nil {
		return errHelmRecord
	}
	release["namespace"] = m.namespace(manifest.Get[string](release, "namespace"))
	documents := documentSeparator.Split(manifest.Get[string](release, "manifest"), -1)
	for i, document := range documents {
		original, _ := manifest.Parse([]byte(document))
		mapped := manifest.Copy(original)
		m.mapFields(mapped)
		if original != nil && !manifest.Equal(original, mapped) {
			text, _ := manifest.Marshal(mapped)
			documents[i] = string(text)
		}
	}
	release["manifest"] = strings.Join(documents, "---\n")
	data["release"], err = encodeHelmRelease(release, layers)
	return err
}

func decodeHelmRelease(text string, layers int) (manifest.Fields, error) {
	var encoded io.Reader = strings.NewReader(text)
	for range layers {
		encoded = base64.NewDecoder(base64.StdEncoding, encoded)
	}
	decompressed, err := gzip.NewReader(encoded)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(decompressed, maxHelmRecord))
	if err != nil {
		return nil, err
	}
	release, err := manifest.Decode(content)
	if err == nil && release == nil {
		err = errHelmRecord
	}
	return release, err
}

func encodeHelmRelease(release manifest.Fields, layers int) (string, error) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	if err := errors.Join(json.NewEncoder(writer).Encode(release), writer.Close()); err != nil {
		return "", err
	}
	encoded := compressed.Bytes()
	for range layers {
		encoded = base64.StdEncoding.AppendEncode(nil, encoded)
	}
	return string(encoded), nil
}
