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

// These are the subjects that a fault can act on. A subject has at most one fault at a time, but faults of different subjects
// overlap. $SPOKE stands for a spoke's name.
const theHub, theHost, theBranch, theSpoke, theNetwork = "the hub", "the Git host", "the branch", "$SPOKE", "the network to $SPOKE"

// fault is a failure that lasts for some steps of the workload. Calling start begins the fault, and calling the function that
// start returns ends it.
type fault struct {
	subject, name string
	start         func(*chaosRun, *spokeState) (heal func())
}

func nothing() {}

var faults = []fault{
	{theHub, "killed", func(r *chaosRun, _ *spokeState) func() { r.doomHub().Kill(); return nothing }},
	{theHub, "data lost", func(r *chaosRun, _ *spokeState) func() { return r.corruptData(func([]byte) []byte { return nil }) }},
	{theHub, "data corrupted", func(r *chaosRun, _ *spokeState) func() { return r.corruptData(bytes.ToUpper) }},
	{theHub, "disk full", (*chaosRun).fillDisk},
	{theHub, "frozen", (*chaosRun).freeze},
	{theHub, "cut off from its API server", (*chaosRun).cutOffHub},

	{theSpoke, "restarted", func(r *chaosRun, s *spokeState) func() { r.must(s.Restart(r.ctx)); return nothing }},
	{theSpoke, "restored from an older etcd", (*chaosRun).restoreOlder},
	{theSpoke, "permissions withdrawn", func(r *chaosRun, s *spokeState) func() {
		r.grant(s, pick(r, []string{"nodes"}, []string{"namespaces"}, []string{"namespaces", "secrets"}, []string{"configmaps", "secrets"})...)
		// Drop the connections, because an open watch is not authorized again.
		s.proxy.drop()
		return func() { r.grant(s, "*") }
	}},
	{theSpoke, "token withdrawn", func(r *chaosRun, s *spokeState) func() {
		r.must(s.Client.Delete(r.ctx, account()))
		// The API server remembers a good token for ten seconds.
		forgotten := time.After(12 * time.Second)
		return func() { <-forgotten; s.proxy.drop(); r.put(s); time.Sleep(time.Second); r.issueToken(s) }
	}},
	{theNetwork, "black-holed", func(r *chaosRun, s *spokeState) func() {
		// The 28-second stall lasts longer than the hub's probe interval and probe timeout together, so the hub has to notice it.
		release, over, reset := s.proxy.stall(), time.After(pick(r, 0, 0, 0, 28*time.Second)), pick(r, true, false)
		return func() {
			<-over
			if reset {
				s.proxy.drop()
			}
			release()
		}
	}},
	{theNetwork, "cut while etcd is compacted", func(r *chaosRun, s *spokeState) func() {
		release := s.proxy.stall()
		return func() { r.must(s.Compact(r.ctx)); s.proxy.drop(); release() }
	}},

	{theHost, "down", func(r *chaosRun, _ *spokeState) func() { r.repo.Down(); return r.repo.Up }},
	{theHost, "slow", func(r *chaosRun, _ *spokeState) func() {
		delay := pick(r, 200*time.Millisecond, time.Second, 3*time.Second)
		r.repo.Intercept(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
			time.Sleep(delay)
			backend.ServeHTTP(w, request)
		})
		return r.repo.Up
	}},
	{theHost, "cuts pushes halfway", func(r *chaosRun, _ *spokeState) func() {
		return r.onPushes(func(_ http.ResponseWriter, request *http.Request, backend http.Handler) {
			request.ContentLength /= 2
			request.Body = io.NopCloser(io.LimitReader(request.Body, request.ContentLength))
			loseReply(request, backend, nothing)
		})
	}},
	{theHost, "loses its replies", func(r *chaosRun, s *spokeState) func() {
		// After the lost reply, the hub's next read of the branch may fail too, or another writer's commit may hide that the push
		// landed.
		after := pick(r, nothing, r.repo.Down, func() { r.commit("") }, func() { r.commit(s.name + "/") })
		return r.onPushes(func(_ http.ResponseWriter, request *http.Request, backend http.Handler) {
			loseReply(request, backend, after)
		})
	}},
	{theHost, "takes a push as the hub is killed", func(r *chaosRun, _ *spokeState) func() {
		hub := r.doomHub()
		return r.onPushes(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
			hub.Kill()
			backend.ServeHTTP(w, request)
		})
	}},
	{theHost, "lets another writer in first", func(r *chaosRun, s *spokeState) func() {
		dir := pick(r, "", s.name+"/")
		return r.onPushes(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
			r.commit(dir)
			backend.ServeHTTP(w, request)
		})
	}},

	{theBranch, "rewound", func(r *chaosRun, _ *spokeState) func() {
		return r.moveBranch("refs/heads/main", fmt.Sprint("main~", 1+r.random.IntN(8)))
	}},
	{theBranch, "deleted", func(r *chaosRun, _ *spokeState) func() { return r.moveBranch("-d", "refs/heads/main") }},
	{theBranch, "a hook refuses one object", (*chaosRun).refuseOne},
}

// corruptData rewrites each file that the hub has open in its data directory with the result of spoil, and then removes the
// directory. It also checks that none of the files holds a Secret's value.
func (r *chaosRun) corruptData(spoil func([]byte) []byte) func() {
	for _, path := range r.hub().ScratchFiles() {
		// Check the name again, because the hub may have reused the descriptor for another file meanwhile.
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

// fillDisk simulates a full disk by limiting the size of the hub's files to zero, which needs no privilege. A write then fails
// with EFBIG instead of ENOSPC.
func (r *chaosRun) fillDisk(*spokeState) func() {
	hub := r.hub()
	limit := func(size uint64) {
		if err := unix.Prlimit(hub.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); !errors.Is(err, unix.ESRCH) {
			r.must(err)
		}
	}
	limit(0)
	return func() { limit(unix.RLIM_INFINITY) }
}

// freeze suspends the leading hub with SIGSTOP, and starts another replica. The returned function resumes the old leader once the
// new replica has taken over and has had time to push.
func (r *chaosRun) freeze(s *spokeState) func() {
	frozen := r.doomHub()
	frozen.Signal(syscall.SIGSTOP)
	r.startHub()
	return func() {
		r.must(fleet.Poll(r.ctx, func() error {
			if page, err := fleet.Fetch(r.ctx, r.hub().MetricsURL); fleet.SumMetric(page, "tideway_leading") == 0 && !r.hub().Ended() {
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

// restoreOlder backs up the spoke's etcd. The returned function restores the backup, and records the objects that the restore has
// removed as deleted.
func (r *chaosRun) restoreOlder(s *spokeState) func() {
	r.must(s.BackUp(r.ctx))
	// In some runs, the spoke gets 40 writes before the hub can reconnect, so that it has reused the resourceVersions that were
	// lost.
	unseen := pick(r, 0, 0, 40)
	return func() {
		lost, at := map[string]bool{}, time.Now()
		r.forEachObject(s, allKinds, func(_ workloadKind, object metav1.Object) { lost[object.GetLabels()[check.Life]] = true })
		if _, cut := r.active["the network to "+s.name]; !cut {
			defer s.proxy.stall()()
		}
		// The hub assumes that no cluster is restored within five seconds, but these small clusters can be.
		over := time.After(7 * time.Second)
		r.must(s.RestoreBackup(r.ctx))
		<-over
		r.logEvent("%s is restored", s.name)
		r.forEachObject(s, allKinds, func(_ workloadKind, object metav1.Object) { delete(lost, object.GetLabels()[check.Life]) })
		for life := range lost {
			r.recordDeletion(life, at)
		}
		for range unseen {
			r.put(s)
		}
	}
}

// onPushes passes two of every three pushes to intercept. Every third push, and every fetch, goes through untouched.
func (r *chaosRun) onPushes(intercept fleet.Interceptor) (heal func()) {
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
	// Ending the fault waits for a running handler, which could otherwise start another fault afterwards.
	return func() {
		running.Lock()
		defer running.Unlock()
		healed = true
		r.repo.Up()
	}
}

// loseReply lets the Git server handle the request, calls after, and then aborts the connection without a response.
func loseReply(request *http.Request, backend http.Handler, after func()) {
	backend.ServeHTTP(httptest.NewRecorder(), request)
	after()
	panic(http.ErrAbortHandler)
}

// moveBranch runs git update-ref with args, and stops expecting the other writers' commits that the move has taken off the
// branch. It does nothing if the branch is too short to rewind, or if a push has locked it.
func (r *chaosRun) moveBranch(args ...string) func() {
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

// refuseOne writes a value that a pre-receive hook rejects. The hook's message may or may not name the file. If it does, the hub
// retries the change only after an hour, so the fault ends by writing a new value. Otherwise it ends by removing the hook.
func (r *chaosRun) refuseOne(s *spokeState) func() {
	// The hook names the file only if the spoke has no other fault, because restoring etcd could bring the rejected value back.
	_, restorable := r.active[s.name]
	names, marker := pick(r, true, false) && !restorable, fmt.Sprint("refused", r.serial, "x")
	r.repo.SetPreReceiveHook(fmt.Sprintf(`read old new ref
		file=$(git log --format= --name-only --diff-filter=AM -G %s $new --not --all | head -1)
		[ -z "$file" ] || { %t && echo "$file is not allowed"; exit 1; }`, marker, names))
	p := objectRef{s, configMaps, open, "object-0"}
	r.write(p, "-"+marker)
	if !names {
		return func() { r.repo.SetPreReceiveHook("") }
	}
	r.active[s.name] = activeFault{until: math.MaxInt, name: "is kept from being restored", heal: nothing}
	return func() {
		r.write(p, "")
		delete(r.active, s.name)
	}
}
