package folder

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// Handling is what the hub does with a document when its object changes.
type Handling string

// The handlings.
const (
	EditedInPlace Handling = "EditedInPlace"
	// Encrypted is left alone until then, and is then replaced by a SOPS file.
	Encrypted Handling = "Encrypted"
	// ReadOnly counts as present, and is never written.
	ReadOnly Handling = "ReadOnly"
	// Refused holds its object up.
	Refused Handling = "Refused"
)

// Report says what a target would make of a folder. Its paths are relative to the repository's root.
type Report struct {
	Path     string             `json:"path"`
	Objects  []ObjectReport     `json:"objects"`
	Problems []document.Problem `json:"problems"`
	// LeftAlone are the YAML and JSON files in which nothing is adopted.
	LeftAlone []FileReport `json:"leftAlone"`
}

// ObjectReport is one adopted object.
type ObjectReport struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	document.FileLine
	// Kustomization is the one that renders it.
	Kustomization string   `json:"kustomization,omitempty"`
	Handling      Handling `json:"handling"`
	Reason        string   `json:"reason,omitempty"`
}

// FileReport is a file that is left alone.
type FileReport struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// Check analyses a folder as a target does before it sees a cluster.
func Check(repo git.Dir, dir string) (Report, error) {
	ix := NewIndex(dir)
	ix.thorough = true
	if _, err := ix.Move(repo); err != nil {
		return Report{}, err
	}
	folder, _ := repo.Sub(dir)
	if _, err := ReadMarker(folder); err != nil {
		return Report{}, err
	}
	report := Report{Path: dir, Objects: []ObjectReport{}, Problems: append([]document.Problem{}, ix.Problems()...), LeftAlone: []FileReport{}}
	adopted := map[string]bool{}
	for _, id := range slices.SortedFunc(maps.Keys(ix.all), manifest.Identity.Compare) {
		d, twins := ix.described(id)
		o := ObjectReport{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, FileLine: d.FileLine}
		o.Handling, o.Reason = ix.handling(d)
		if twins != nil {
			o.Handling, o.Reason, o.FileLine = Refused, twins.Cause, twins.FileLine
			for _, twin := range ix.all[id] {
				adopted[twin.File] = true
			}
		}
		if d.build != nil {
			o.Kustomization = d.build.Root.File
		}
		report.Objects, adopted[d.File] = append(report.Objects, o), true
	}
	for file := range folder.Files() {
		name := path.Join(dir, file.Path)
		why := ix.screen.hides(file.Path)
		switch {
		case !isManifest(name) || adopted[name] || ix.fed.Has(name) || len(ix.problems[name]) > 0:
			continue
		case ix.feedsKustomize(name):
			why = cmp.Or(why, "it lies under a kustomization that cannot be read")
		case len(ix.files[name].descriptions) > 0:
			why = "no kustomization lists it, and one renders the same objects"
		}
		report.LeftAlone = append(report.LeftAlone, FileReport{File: name, Reason: cmp.Or(why, "it holds no Kubernetes object")})
	}
	return report, nil
}

func (ix *Index) handling(d *indexedDocument) (Handling, string) {
	secret := d.Kind == "Secret" && d.Group == ""
	boundary := ix.writable(d.File, d.build)
	switch {
	case d.rendered != nil && d.rendered.NameBeforeHash != "":
		return ReadOnly, "it is generated, and its name has a hash of its content"
	case d.rendered != nil && d.rendered.Generated && secret:
		return ReadOnly, "it is generated, and secret values are not written there"
	case boundary != nil && !secret && !d.sealed && ix.writable(d.build.Root.File, d.build) == nil:
		return ReadOnly, fmt.Sprintf("%v, so a change goes into %s", boundary, d.build.Root.Dir())
	case boundary != nil:
		return ReadOnly, boundary.Error()
	case d.sealed:
		return Encrypted, "it is left alone until it changes in the cluster"
	case secret:
		return Encrypted, "it is in the clear, and is encrypted when it changes in the cluster"
	default:
		return EditedInPlace, ""
	}
}
