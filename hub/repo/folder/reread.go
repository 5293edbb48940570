package folder

import (
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

// Reread is Read for the same folder at another commit, and reads only the files that differ. It also returns the objects
// whose documents differ. m must not be used afterwards.
func (m Manifests) Reread(repo git.Dir) (_ Manifests, changed []manifest.Identity, _ error) {
	ix := m.folder.Index
	ix.DropCache()
	changed, err := ix.Update(repo)
	if err != nil {
		return Manifests{}, nil, err
	}
	ix.Checkpoint()
	folder, _ := repo.Sub(ix.path)
	marker, err := ReadMarker(folder)
	return Manifests{Folder{Repo: repo, Index: ix, KeepsRecords: marker.HasRecords}}, changed, err
}
