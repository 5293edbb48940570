package mirror

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
)

const (
	// appliersFreshFor is how long the cluster's answer is used for further credentials.
	appliersFreshFor = 10 * time.Second
	appliersTimeout  = 15 * time.Second
)

// applierLookup tracks whether Flux or Argo CD on the mirrored cluster applies the target's folder, which decides how a
// credential is kept out of Git. The branch's worker must not wait for a cluster. So the lookup starts when an object with
// a credential is seen, and the target plans nothing until the cluster has answered.
type applierLookup struct {
	answer folder.Appliers
	// answered is true once the cluster has answered, and failed is true if the latest lookup has failed.
	answered, failed bool
	running          bool
	// nextAt is the earliest time for another lookup.
	nextAt time.Time
}

// blocksPlans reports whether plans have to wait for a lookup. They do not wait for a cluster that has failed to answer before.
func (l *applierLookup) blocksPlans() bool { return l.running && !l.failed }

// noteCredential is called for an object with a credential, and starts a lookup unless the latest one will do.
func (s *targetState) noteCredential(now time.Time) {
	if s.mayHaveAppliers() && !s.appliers.running && !now.Before(s.appliers.nextAt) {
		s.appliers.running = true
		go s.lookUpAppliers(s.config)
	}
}

func (s *targetState) mayHaveAppliers() bool {
	return s.config.Format.Applied == nil && s.config.Catalog != nil && len(s.config.Catalog.ApplierTypes()) > 0
}

// knownAppliers returns what a plan may assume about the folder's appliers.
func (s *targetState) knownAppliers() folder.Appliers {
	if !s.appliers.answered {
		return folder.Appliers{Unknown: s.mayHaveAppliers()}
	}
	return s.appliers.answer
}

// lookUpAppliers asks the cluster for its appliers. It holds no mutex meanwhile.
func (t *target) lookUpAppliers(config Config) {
	ctx, cancel := context.WithTimeout(context.Background(), appliersTimeout)
	defer cancel()
	appliers, err := config.Cluster.Appliers(ctx, config.ClusterID, config.Catalog)

	s := t.lock()
	defer t.unlock()
	defer s.wakeWorker()
	s.appliers.running = false
	s.appliers.failed = err != nil
	if err != nil {
		// An earlier answer stays in use. Without one, the credentials are refused until a retry has succeeded.
		s.appliers.nextAt = time.Now().Add(retrySchedule.First)
		if !s.appliers.answered && s.config.Cluster != nil {
			s.timers.appliers.start(retrySchedule.First)
		}
		return
	}
	answer := appliersOf(appliers, config.Remote.URL(), config.Branch, config.Path)
	before := s.knownAppliers()
	s.appliers = applierLookup{answer: answer, answered: true, nextAt: time.Now().Add(appliersFreshFor)}
	if before.Unknown || before.ApplyFolder != answer.ApplyFolder || !before.Names.Equal(answer.Names) {
		s.requestResync()
	}
}

// appliersOf says what a cluster's appliers mean for the folder dir on a branch of a repository.
func appliersOf(appliers []spoke.Applier, repository git.URL, branch, dir string) folder.Appliers {
	overlaps := func(applied spoke.AppliedFolder) bool {
		url, err := git.ParseURL(applied.URL)
		appliedDir := path.Join(".", applied.Path)
		return err == nil && repositoryPath(url) == repositoryPath(repository) && (applied.Branch == "" || applied.Branch == branch) &&
			(slices.Contains(policy.Ancestors(dir), appliedDir) || slices.Contains(policy.Ancestors(appliedDir), dir))
	}
	found := folder.Appliers{Names: sets.New[string]()}
	for _, applier := range appliers {
		found.Names.Insert(applier.Name)
		found.ApplyFolder = found.ApplyFolder || overlaps(applier.Folder)
	}
	return found
}

// repositoryPath leaves the host out, because a cluster often reaches a Git server under another name than the hub does.
func repositoryPath(url git.URL) string {
	_, repository, _ := strings.Cut(url.Repository(), "/")
	return repository
}
