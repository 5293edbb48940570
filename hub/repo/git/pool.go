package git

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Remote is one provider's way into a repository. Writers that share a Remote share their pushes.
type Remote interface {
	Name() types.NamespacedName
	URL() URL
	PushesPerMinute() int
	// Access returns the credentials: as they are stored now if fresh, and else as they were last read.
	Access(ctx context.Context, fresh bool) (Access, error)
	// Report says how an exchange with the host went.
	Report(err error)
}

// Writer has changes for a branch. A worker calls its methods one at a time.
type Writer interface {
	// Plan adds the writer's commits to the draft. It is called again, on the new tip, until they are pushed.
	Plan(draft *Draft) error
	// Pushed says that what Plan last added, if anything, is on the remote.
	Pushed()
	// Refused says that the host does not take one of the writer's changes. Plan has to leave it out.
	// Unless the host named it, the cause may lie elsewhere and pass.
	Refused(change Change, words string, named bool)
	// Failed says that the branch could not be read or written. The worker tries again by itself.
	Failed(err error)
}

// Pool runs one worker for each repository and branch that has writers.
type Pool struct {
	ctx     context.Context
	dataDir string
	leads   func() bool
	pushes  *prometheus.CounterVec

	mu           sync.Mutex
	repositories map[string]*repositoryWorkers
	// seats counts each provider's writers, so that its metrics end with the last.
	seats map[types.NamespacedName]int
}

type repositoryWorkers struct {
	budget  *pushBudget
	workers map[string]*worker
}

// NewPool returns a Pool whose workers keep their scratch files in dataDir, and end with ctx.
// They push only while leads returns true.
func NewPool(ctx context.Context, dataDir string, leads func() bool) *Pool {
	return &Pool{
		ctx:     ctx,
		dataDir: dataDir,
		leads:   leads,
		pushes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tideway_pushes_total",
			Help: "Tries to bring a branch up to date, by GitProvider and result: success, conflict or failure.",
		}, []string{"namespace", "provider", "result"}),
		repositories: map[string]*repositoryWorkers{},
		seats:        map[types.NamespacedName]int{},
	}
}

// Metrics returns the pool's metrics.
func (p *Pool) Metrics() prometheus.Collector { return p.pushes }

// Attach makes writer one of the writers of a branch. It is asked to plan when it calls Wake on the seat,
// and when someone else has moved the branch.
func (p *Pool) Attach(remote Remote, branch string, writer Writer) *Seat {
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
	seat, provider := w.seat(remote, writer), remote.Name()
	p.seats[provider]++
	seat.leave = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if w.unseat(seat) {
			w.stop()
			delete(repo.workers, branch)
		}
		if len(repo.workers) == 0 {
			delete(p.repositories, name)
		}
		p.seats[provider]--
		if p.seats[provider] == 0 {
			delete(p.seats, provider)
			p.pushes.DeletePartialMatch(prometheus.Labels{"namespace": provider.Namespace, "provider": provider.Name})
		}
	})
	return seat
}

// Drain pushes what the woken writers have, whatever the budget says. It returns when each provider has had
// one more try, or when ctx ends.
func (p *Pool) Drain(ctx context.Context) {
	p.mu.Lock()
	var done []<-chan struct{}
	for _, repo := range p.repositories {
		for _, w := range repo.workers {
			done = append(done, w.drain())
		}
	}
	p.mu.Unlock()
	for _, ended := range done {
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}
