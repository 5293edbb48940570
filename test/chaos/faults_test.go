//go:build linux

package chaos

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/test/chaos/check"
	"tideway.dev/tideway/test/fleet"
)

// A subject has one fault at a time. Those of different subjects overlap.
const theHub, theHost, theBranch, theSpoke, theNetwork = "the hub", "the Git host", "the branch", "$SPOKE", "the network to $SPOKE"

// fault lasts for some steps of the workload, from start until the function that it returns.
type fault struct {
	subject, name string
	start         func(*run, *spoke) (heal func())
}

func nothing() {}

var faults = []fault{
	{theHub, "killed", func(r *run, _ *spoke) func() { r.hub().Kill(); return nothing }},
	{theHub, "data lost", func(r *run, _ *spoke) func() { return r.spoilData(func([]byte) []byte { return nil }) }},
	{theHub, "data corrupted", func(r *run, _ *spoke) func() { return r.spoilData(bytes.ToUpper) }},
	{theHub, "disk full", (*run).fillDisk},
	{theHub, "frozen", (*run).freeze},

	{theSpoke, "restarted", func(r *run, s *spoke) func() { r.must(s.Restart(r.ctx)); return nothing }},
	{theSpoke, "restored from an older etcd", (*run).restoreOlder},
	{theSpoke, "permissions withdrawn", func(r *run, s *spoke) func() {
		r.grant(s, pick(r, []string{"nodes"}, []string{"namespaces"}, []string{"namespaces", "secrets"}, []string{"configmaps", "secrets"})...)
		// An open watch keeps its rights.
		s.wire.drop()
		return func() { r.grant(s, "*") }
	}},
	{theSpoke, "token withdrawn", func(r *run, s *spoke) func() {
		r.must(s.Client.Delete(r.ctx, account()))
		// The API server remembers a good token for ten seconds.
		forgotten := time.After(12 * time.Second)
		return func() { <-forgotten; s.wire.drop(); r.put(s); time.Sleep(time.Second); r.issueToken(s) }
	}},
	{theNetwork, "black-holed", func(r *run, s *spoke) func() {
		// The long one outlasts the wait for a probe, and the probe.
		release, over, reset := s.wire.stall(), time.After(pick(r, 0, 0, 0, 28*time.Second)), pick(r, true, false)
		return func() {
			<-over
			if reset {
				s.wire.drop()
			}
			release()
		}
	}},
	{theNetwork, "cut while etcd is compacted", func(r *run, s *spoke) func() {
		release := s.wire.stall()
		return func() { r.must(s.Compact(r.ctx)); s.wire.drop(); release() }
	}},

	{theHost, "down", func(r *run, _ *spoke) func() { r.repo.Down(); return r.repo.Up }},
	{theHost, "slow", func(r *run, _ *spoke) func() {
		delay := pick(r, 200*time.Millisecond, time.Second, 3*time.Second)
		r.repo.Intercept(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
			time.Sleep(delay)
			backend.ServeHTTP(w, request)
		})
		return r.repo.Up
	}},
	{theHost, "cuts pushes halfway", func(r *run, _ *spoke) func() {
		return r.onPushes(func(_ http.ResponseWriter, request *http.Request, backend http.Handler) {
			request.ContentLength /= 2
			request.Body = io.NopCloser(io.LimitReader(request.Body, request.ContentLength))
			loseReply(request, backend, nothing)
		})
	}},
	{theHost, "loses its replies", func(r *run, s *spoke) func() {
		// Then the hub's next look fails too, or someone else's commit hides what has happened.
		after := pick(r, nothing, r.repo.Down, func() { r.commit("") }, func() { r.commit(s.name + "/") })
		return r.onPushes(func(_ http.ResponseWriter, request *http.Request, backend http.Handler) {
			loseReply(request, backend, after)
		})
	}},
	{theHost, "takes a push as the hub is killed", func(r *run, _ *spoke) func() {
		hub := r.hub()
		return r.onPushes(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
			hub.Kill()
			backend.ServeHTTP(w, request)
		})
	}},
	{theHost, "lets another writer in first", func(r *run, s *spoke) func() {
		dir := pick(r, "", s.name+"/")
		return r.onPushes(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
			r.commit(dir)
			backend.ServeHTTP(w, request)
		})
	}},

	{theBranch, "rewound", func(r *run, _ *spoke) func() {
		return r.moveBranch("refs/heads/main", fmt.Sprint("main~", 1+r.random.IntN(8)))
	}},
	{theBranch, "deleted", func(r *run, _ *spoke) func() { return r.moveBranch("-d", "refs/heads/main") }},
	{theBranch, "a hook refuses one object", (*run).refuseOne},
}

func (r *run) spoilData(spoil func([]byte) []byte) func() {
	for _, path := range r.hub().ScratchFiles() {
		// The descriptor may have come to be another file's meanwhile.
		if file, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
			if name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd())); filepath.Dir(name) == r.hub().DataDir {
				data, _ := io.ReadAll(file)
				r.must(errors.Join(check.NoSecret("the data directory", string(data)), file.Truncate(0)))
				_, err = file.WriteAt(spoil(data), 0)
			}
			r.must(errors.Join(err, file.Close()))
		}
	}
	r.must(os.RemoveAll(r.hub().DataDir))
	return nothing
}

// fillDisk limits the size of the hub's files, which needs no privilege. A write then fails with EFBIG, and not ENOSPC.
func (r *run) fillDisk(*spoke) func() {
	hub := r.hub()
	limit := func(size uint64) {
		if err := unix.Prlimit(hub.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); !errors.Is(err, unix.ESRCH) {
			r.must(err)
		}
	}
	limit(0)
	return func() { limit(unix.RLIM_INFINITY) }
}

// freeze wakes the leader once another has taken over, and has had time to push.
func (r *run) freeze(s *spoke) func() {
	frozen := r.hub()
	frozen.Signal(syscall.SIGSTOP)
	r.startHub()
	return func() {
		r.must(fleet.Poll(r.ctx, func() error {
			if page, err := fleet.Fetch(r.ctx, r.hub().MetricsURL); fleet.Sum(page, "tideway_leading") == 0 && !r.hub().Ended() {
				return errors.Join(errors.New("no replica has taken over"), err)
			}
			return nil
		}))
		for range 5 {
			r.recreate(s)
			time.Sleep(300 * time.Millisecond)
		}
		frozen.Signal(syscall.SIGCONT)
	}
}

func (r *run) restoreOlder(s *spoke) func() {
	r.must(s.BackUp(r.ctx))
	// The hub may come back only when the cluster has used the lost resourceVersions again.
	unseen := pick(r, 0, 0, 40)
	return func() {
		lost, at := map[string]bool{}, time.Now()
		r.each(s, kinds, func(_ kind, object metav1.Object) { lost[object.GetLabels()[check.Life]] = true })
		if _, cut := r.active["the network to "+s.name]; !cut {
			defer s.wire.stall()()
		}
		r.must(s.RestoreBackup(r.ctx))
		r.note("%s is restored", s.name)
		r.each(s, kinds, func(_ kind, object metav1.Object) { delete(lost, object.GetLabels()[check.Life]) })
		for life := range lost {
			r.ends(life, at)
		}
		for range unseen {
			r.put(s)
		}
	}
}

// onPushes lets every third push pass untouched.
func (r *run) onPushes(intercept fleet.Interceptor) (heal func()) {
	var (
		pushes  int
		running sync.Mutex
		healed  bool
	)
	r.repo.Intercept(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		running.Lock()
		defer running.Unlock()
		if fleet.IsPush(request) {
			pushes++
		}
		if !healed && fleet.IsPush(request) && pushes%3 != 0 {
			intercept(w, request, backend)
		} else {
			backend.ServeHTTP(w, request)
		}
	})
	// A handler that is under way could start another fault.
	return func() {
		running.Lock()
		defer running.Unlock()
		healed = true
		r.repo.Up()
	}
}

func loseReply(request *http.Request, backend http.Handler, after func()) {
	backend.ServeHTTP(httptest.NewRecorder(), request)
	after()
	panic(http.ErrAbortHandler)
}

// moveBranch does nothing to a branch that is too short, or that a push has locked.
func (r *run) moveBranch(args ...string) func() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := fleet.Git(r.ctx, r.repo.Dir, append([]string{"update-ref"}, args...)...); err == nil {
		maps.DeleteFunc(r.ledger.Foreign, func(commit, _ string) bool {
			_, lost := fleet.Git(r.ctx, r.repo.Dir, "merge-base", "--is-ancestor", commit, "main")
			return lost != nil
		})
	}
	return nothing
}

// refuseOne has a hook that names the file, or one that does not. The hub tries a change that was named again only
// after an hour, so that one ends with a new value.
func (r *run) refuseOne(s *spoke) func() {
	// A restore could bring the value back.
	_, restorable := r.active[s.name]
	names, marker := pick(r, true, false) && !restorable, fmt.Sprint("refused", r.serial, "x")
	r.repo.Hook(fmt.Sprintf(`read old new ref
		file=$(git log --format= --name-only --diff-filter=AM -G %s $new --not --all | head -1)
		[ -z "$file" ] || { %t && echo "$file is not allowed"; exit 1; }`, marker, names))
	p := place{s, configMaps, open, "object-0"}
	r.write(p, "-"+marker)
	if !names {
		return func() { r.repo.Hook("") }
	}
	r.active[s.name] = active{until: math.MaxInt, name: "is kept from being restored", heal: nothing}
	return func() {
		r.write(p, "")
		delete(r.active, s.name)
	}
}
