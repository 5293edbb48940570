package mirror

import (
	"cmp"
	"slices"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
)

// plannedCommit returns what the metrics need to know of the window's commit.
func (w closedWindow) plannedCommit() plannedCommit {
	planned := plannedCommit{origin: commitmsg.OriginEvent}
	switch {
	case w.coalesced:
		planned.origin = commitmsg.OriginCoalesced
	case w.listed:
		planned.origin = commitmsg.OriginSnapshot
	case w.sampled:
		planned.origin = commitmsg.OriginSampled
	}
	for _, c := range w.changes {
		planned.changesSeen = append(planned.changesSeen, c.firstSeen)
	}
	return planned
}

// commit adds a commit with the outcome's files to the pending push. The commit also writes the folder's SOPS configuration
// and its marker, where those are needed.
func (p *commitPlanner) commit(planned plannedCommit, outcome folder.EditPlan, description commitDescription) error {
	trailers := description.trailers
	trailers.Cluster = p.config.ClusterName
	trailers.ClusterID = p.config.ClusterID
	trailers.Target = p.config.Name.String()
	trailers.Origin = planned.origin
	trailers.Committed = time.Now()
	trailers.Actor = cmp.Or(trailers.Actor, commitmsg.ActorUnknown)
	if len(p.result.commits) == 0 {
		trailers.Gaps = p.gaps
	}
	commit := git.Commit{
		Dir:       p.config.Path,
		Edits:     outcome.Files,
		Message:   trailers.Compose(description.text + rotationNotice(outcome)),
		Author:    cmp.Or(description.author, p.config.Committer),
		Committer: p.config.Committer,
		Seen:      description.date,
		Committed: trailers.Committed,
	}
	if slices.ContainsFunc(outcome.Edits, folder.Edit.Encrypted) {
		root, err := p.push.Dir(".")
		if err != nil {
			return err
		}
		sopsConfig, err := folder.SOPSConfig(root, p.config.Path, p.config.Format.Encrypter)
		if err != nil {
			return err
		}
		commit.Edits = append(commit.Edits, sopsConfig...)
	}

	marker, writeMarker := p.nextMarker()
	writeMarker = writeMarker && p.mayWriteMarker(planned.origin)
	if writeMarker {
		commit.Edits = append(commit.Edits, marker.Edit(p.config.Path))
		p.usedApproval = ""
	}

	var err error
	planned.id, err = p.push.Commit(commit)
	if err != nil {
		return err
	}
	p.result.commits = append(p.result.commits, planned)
	if !writeMarker {
		return nil
	}
	dir, err := p.push.Dir(p.config.Path)
	if err != nil {
		return err
	}
	p.marker, err = folder.ReadMarker(dir)
	return err
}

// mayWriteMarker reports whether a commit may have the marker in it. The pull request for a hotfix has nothing but that fix,
// and an adopted folder never gets a marker through a pull request.
func (p *commitPlanner) mayWriteMarker(origin commitmsg.Origin) bool {
	switch {
	case p.config.Proposals == nil:
		return true
	case p.marker.Exists():
		return origin == commitmsg.OriginSnapshot
	default:
		return p.keepsRecords
	}
}

// nextMarker returns the folder's marker as the next commit leaves it, and whether that commit has to write it.
func (p *commitPlanner) nextMarker() (_ folder.Marker, changed bool) {
	// A marker that names another target or cluster is what makes inferred deletes wait for an approval.
	// So the target takes the marker over only once every file in the folder has its object on the cluster.
	owner := p.marker.MarkerOwner
	if !p.marker.Exists() || p.usedApproval != "" || p.allFilesAccounted {
		owner = p.owner()
	}
	hasRecords := p.marker.HasRecords || p.migrating || p.keepsRecords && !p.marker.Exists()
	marker := folder.Marker{
		MarkerOwner: owner, HasRecords: hasRecords, ApprovedPrune: cmp.Or(p.usedApproval, p.marker.ApprovedPrune), Handover: p.handover,
	}
	changed = owner != p.marker.MarkerOwner || hasRecords != p.marker.HasRecords || p.handover != p.marker.Handover
	return marker, changed || !p.marker.Exists() || p.usedApproval != ""
}

// owner returns how the folder's marker names this target and its cluster.
func (p *commitPlanner) owner() folder.MarkerOwner {
	return folder.MarkerOwner{Target: p.config.Name.String(), ClusterID: p.config.ClusterID}
}
