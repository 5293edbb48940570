package git

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Remote is a repository as one GitProvider reaches it. The commits of writers that share a Remote go into one push.
type Remote interface {
	// Name returns the name of the GitProvider.
	Name() types.NamespacedName
	URL() URL
	// PushesPerMinute returns the GitProvider's limit for pushes to the repository.
	PushesPerMinute() int
	// Access returns the credentials. If fresh is true, it reads their Secrets again, and otherwise it may use a cached copy.
	Access(ctx context.Context, fresh bool) (RepoAccess, error)
	// Report tells the Remote how a request to the host went. err is nil after a success.
	Report(err error)
}

// Writer has changes for one folder of a branch. A worker calls a Writer's methods one at a time, but different writers
// may plan at the same time.
type Writer interface {
	// Plan adds the writer's commits to a PendingPush. It may take long. Until the commits are pushed, the worker may
	// call Plan again with a new PendingPush.
	Plan(pending *PendingPush) error
	// Pushed says that the commits of the last call to Plan, if there were any, are on the remote, and with which IDs.
	Pushed(ids CommitIDs)
	// Refused says that the host does not accept one of the writer's changes, so Plan has to leave that change out.
	// named is true if the host's message names the file. Otherwise the change was found by bisecting, and the real cause
	// may be another, temporary one.
	Refused(change ChangeKey, message string, named bool)
	// Failed says that the branch could not be read or written, and the worker then tries again by itself.
	// Failed also gets any error of the writer's own Plan. After such an error, the writer has to wake the worker again.
	Failed(err error)
}

// WorkerPool runs one worker for each repository and branch that has writers.
type WorkerPool struct {
	ctx      context.Context
	dataDir  string
	isLeader func() bool
	pushes   *prometheus.CounterVec

	mu sync.Mutex
	// repositories is keyed by URL.Repository.
	repositories map[string]*repositoryWorkers
	// registrations counts the writers of each GitProvider, so that the provider's metrics are deleted with its last writer.
	registrations map[types.NamespacedName]int
}

// repositoryWorkers holds the workers of one repository by branch, and the push budget that they share.
type repositoryWorkers struct {
	budget  *pushBudget
	workers map[string]*worker
}

// NewWorkerPool returns a WorkerPool whose workers keep their scratch files in dataDir, and stop when ctx ends.
// The workers push only while isLeader returns true.
func NewWorkerPool(ctx context.Context, dataDir string, isLeader func() bool) *WorkerPool {
	return &WorkerPool{
		ctx:      ctx,
		dataDir:  dataDir,
		isLeader: isLeader,
		pushes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tideway_pushes_total",
			Help: "Tries to bring a branch up to date, by GitProvider and result: success, conflict or failure.",
		}, []string{"namespace", "provider", "result"}),
		repositories:  map[string]*repositoryWorkers{},
		registrations: map[types.NamespacedName]int{},
	}
}

// Metrics returns the pool's metrics.
func (p *WorkerPool) Metrics() prometheus.Collector { return p.pushes }

// Register adds a writer to a branch, and starts the branch's worker if there is none. The worker calls the writer's
// Plan after Registration.Wake, and when someone else has moved the branch.
func (p *WorkerPool) Register(remote Remote, branch string, writer Writer) *Registration {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := remote.URL().Repository()
	repo, ok := p.repositories[name]
	if !ok {
		repo = &repositoryWorkers{budget: newPushBudget(), workers: map[string]*worker{}}
		p.repositories[name] = repo
	}
	w, ok := repo.workers[branch]
	if !ok {
		ctx := log.IntoContext(p.ctx, log.FromContext(p.ctx).WithValues("repository", name, "branch", branch))
		w = p.startWorker(ctx, branch, repo.budget)
		repo.workers[branch] = w
	}
	registration := w.register(remote, writer)
	p.registrations[remote.Name()]++
	registration.remove = sync.OnceFunc(func() { p.unregister(registration, name, branch) })
	return registration
}

// unregister removes a writer, and with it the worker, the push budget and the metrics that no other writer uses.
func (p *WorkerPool) unregister(registration *Registration, repository, branch string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	repo := p.repositories[repository]
	wasLast := registration.worker.unregister(registration)
	if wasLast {
		registration.worker.stop()
		delete(repo.workers, branch)
	}
	if len(repo.workers) == 0 {
		delete(p.repositories, repository)
	}
	provider := registration.group.remote.Name()
	p.registrations[provider]--
	if p.registrations[provider] == 0 {
		delete(p.registrations, provider)
		p.pushes.DeletePartialMatch(prometheus.Labels{"namespace": provider.Namespace, "provider": provider.Name})
	}
}

// Drain pushes the changes of the woken writers at shutdown, without waiting for the push budget or for a backoff.
// It returns when every credential group has pushed or has failed once more, or when ctx ends. The workers then stop.
func (p *WorkerPool) Drain(ctx context.Context) {
	p.mu.Lock()
	var done []<-chan struct{}
	for _, repo := range p.repositories {
		for _, w := range repo.workers {
			done = append(done, w.drain()...)
		}
	}
	p.mu.Unlock()
	for _, stopped := range done {
		select {
		case <-stopped:
		case <-ctx.Done():
		}
	}
}
