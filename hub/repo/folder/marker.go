package folder

import (
	"errors"
	"fmt"
	"path"

	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
)

// MarkerFile is the name of the file that holds a folder's Marker.
const MarkerFile = ".tideway"

// ExportTarget takes the place of the GitTarget's name in the marker of an exported folder. It cannot be mistaken for
// a real GitTarget, whose name in a marker includes its namespace.
const ExportTarget = "export"

// formatVersion is the version of the folder format that this hub writes, and the newest version that it reads.
// Recovery records need no new version, because a release that does not know them takes them for comments.
const formatVersion = 1

// ErrUnusable means that nothing in a folder may be changed, because its marker or its ignore file cannot be used.
var ErrUnusable = errors.New("the folder is left alone")

// IsUnusable reports whether an error concerns the folder as a whole, so that retrying will not help until a person fixes the cause.
// That is ErrUnusable, or something like a file or a symlink where the folder should be.
func IsUnusable(err error) bool {
	_, obstructed := errors.AsType[*git.ObstructedError](err)
	return obstructed || errors.Is(err, ErrUnusable)
}

// MarkerOwner names the GitTarget that writes a folder, and the cluster that the folder mirrors.
type MarkerOwner struct {
	Target    string `json:"target"`
	ClusterID string `json:"clusterID"`
}

// Handover records that a folder has passed from one cluster to another. The MarkerOwner follows only once the old
// cluster's files are accounted for, but the old cluster has to stop writing at once.
type Handover struct {
	// To is the id of the cluster that has got the folder. It is empty if the folder has never changed hands.
	To string `json:"handedTo,omitempty"`
	// At is when a person accepted that cluster, in RFC 3339. Only a later acceptance hands the folder over again.
	At string `json:"handedAt,omitempty"`
}

// Marker is the content of a folder's .tideway file, which records who writes the folder.
type Marker struct {
	FormatVersion int `json:"formatVersion"`
	MarkerOwner   `json:",inline"`
	// HasRecords is true once Tideway's documents in the folder have their recovery records. It stays false in an adopted folder.
	HasRecords bool `json:"recoveryRecords,omitempty"`
	// ApprovedPrune is the last PendingPrune.Token that was approved and carried out. It goes into the next token,
	// so an approval annotation that someone leaves on the GitTarget cannot approve the same deletes a second time.
	ApprovedPrune string `json:"approvedPrune,omitempty"`
	Handover      `json:",inline"`

	// id is the blob ID of the file. It is zero if the folder has no marker.
	id git.ID
}

// ReadMarker returns the marker of a folder. A marker file that does not parse exists, but names no owner.
// It fails with ErrUnusable if a newer version of Tideway has changed the folder's format.
func ReadMarker(dir git.Dir) (Marker, error) {
	file, err := dir.File(MarkerFile)
	if err != nil || file.ID.IsZero() {
		return Marker{}, err
	}
	var marker Marker
	if dir.Size(file) <= yamledit.MaxFileSize {
		content, err := dir.Read(file)
		if err != nil {
			return Marker{}, err
		}
		if err := yaml.Unmarshal(content, &marker); err != nil {
			marker = Marker{}
		}
	}
	if marker.FormatVersion > formatVersion {
		return Marker{}, fmt.Errorf("%w: %s has a format version that this hub does not know: upgrade Tideway", ErrUnusable, MarkerFile)
	}
	marker.id = file.ID
	return marker, nil
}

// FindMarkers returns the markers of all folders at or below dir, keyed by each folder's path in the repository.
func FindMarkers(repo git.Dir, dir string) (map[string]Marker, error) {
	top, err := repo.Sub(dir)
	if err != nil {
		return nil, err
	}
	markers := map[string]Marker{}
	for file := range top.Files() {
		if path.Base(file.Path) != MarkerFile {
			continue
		}
		folder, _ := top.Sub(path.Dir(file.Path))
		marker, err := ReadMarker(folder)
		if err != nil {
			return nil, err
		}
		markers[path.Join(dir, path.Dir(file.Path))] = marker
	}
	return markers, nil
}

// Exists reports whether the folder that the marker was read from has a marker file.
func (m Marker) Exists() bool { return !m.id.IsZero() }

// Edit returns the edit that writes the marker into the folder dir.
func (m Marker) Edit(dir string) git.FileEdit {
	content := fmt.Sprintf("# Tideway mirrors a cluster into this folder.\nformatVersion: %d\ntarget: %q\nclusterID: %q\n",
		formatVersion, m.Target, m.ClusterID)
	if m.HasRecords {
		content += "recoveryRecords: true\n"
	}
	if m.ApprovedPrune != "" {
		content += fmt.Sprintf("approvedPrune: %q\n", m.ApprovedPrune)
	}
	if m.To != "" {
		content += fmt.Sprintf("handedTo: %q\nhandedAt: %q\n", m.To, m.At)
	}
	return git.FileEdit{Path: path.Join(dir, MarkerFile), Content: []byte(content)}
}
