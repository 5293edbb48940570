package folder

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/internal/phrase"
)

// MarkerFile is the name of a folder's Marker.
const MarkerFile = ".tideway"

const (
	formatVersion = 1
	// Any share of a folder of up to smallFolder documents may go without approval.
	smallFolder = 20
	maxExamples = 20
)

// ErrUnusable says that a folder must be left alone as a whole.
var ErrUnusable = errors.New("the folder is left alone")

// IsUnusable reports whether an error is about the folder as a whole, and only a person can help.
func IsUnusable(err error) bool {
	_, obstructed := errors.AsType[*git.ObstructedError](err)
	return obstructed || errors.Is(err, ErrUnusable)
}

// Owner is the target and the cluster that a folder mirrors.
type Owner struct {
	Target    string `json:"target"`
	ClusterID string `json:"clusterID"`
}

// Marker is a folder's .tideway file.
type Marker struct {
	FormatVersion int `json:"formatVersion"`
	Owner         `json:",inline"`
	// ApprovedPrune is the last approval that was used. Recording it changes the value that the next hold asks for,
	// so an annotation that is left behind approves nothing more.
	ApprovedPrune string `json:"approvedPrune,omitempty"`

	id git.ID
}

// ReadMarker returns the folder's marker. One that does not parse names no owner.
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
		if yaml.Unmarshal(content, &marker) != nil {
			marker = Marker{}
		}
	}
	if marker.FormatVersion > formatVersion {
		return Marker{}, fmt.Errorf("%w: %s has a format version that this hub does not know: upgrade Tideway", ErrUnusable, MarkerFile)
	}
	marker.id = file.ID
	return marker, nil
}

// Exists reports whether the folder has a marker.
func (m Marker) Exists() bool { return !m.id.IsZero() }

// Edit returns the edit that writes the marker of a folder.
func (m Marker) Edit(dir string) git.Edit {
	content := fmt.Sprintf("# Tideway mirrors a cluster into this folder.\nformatVersion: %d\ntarget: %q\nclusterID: %q\n",
		formatVersion, m.Target, m.ClusterID)
	if m.ApprovedPrune != "" {
		content += fmt.Sprintf("approvedPrune: %q\n", m.ApprovedPrune)
	}
	return git.Edit{Path: path.Join(dir, MarkerFile), Content: []byte(content)}
}

// Hold keeps inferred deletes from being made until a person approves them. The zero Hold holds nothing.
type Hold struct {
	Documents int
	// Examples name the first few objects.
	Examples []string
	Cause    string
	// Token is the value that approves exactly these deletes.
	Token string
}

// HoldOn decides whether inferred deletes look like a loss. Deletes that were held stay held,
// even when the folder has grown since.
func HoldOn(findings Findings, marker Marker, owner Owner, wasHeld bool) Hold {
	hold := Hold{Documents: len(findings.Inferred)}
	switch {
	case len(findings.Inferred) == 0:
		return Hold{}
	case marker.Exists() && marker.Owner == Owner{}:
		hold.Cause = MarkerFile + " does not say who wrote the folder"
	case marker.Exists() && marker.ClusterID != owner.ClusterID:
		hold.Cause = "the folder was written from the cluster " + phrase.Line(marker.ClusterID)
	case marker.Exists() && marker.Target != owner.Target:
		hold.Cause = "the folder was written by the GitTarget " + phrase.Line(marker.Target)
	case findings.Documents > smallFolder && 2*len(findings.Inferred) > findings.Documents:
		hold.Cause = "that is more than half of the folder"
	case wasHeld:
		hold.Cause = "the deletes were held before, and have not been approved"
	default:
		return Hold{}
	}
	digest := sha256.New()
	fmt.Fprintln(digest, marker.ApprovedPrune, owner)
	for _, change := range findings.Inferred {
		fmt.Fprintln(digest, change.Type.Group, change.Identity())
		if len(hold.Examples) < maxExamples {
			hold.Examples = append(hold.Examples, phrase.Line(change.Identity().String()))
		}
	}
	hold.Token = fmt.Sprintf("prune-%x", digest.Sum(nil)[:6])
	return hold
}
