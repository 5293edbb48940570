package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/hub/repo/commitmsg"
)

// fakeHost is a Git host with one branch, main, and also the Remote that reaches that host. It answers the smart HTTP
// protocol as an http.RoundTripper, so it opens no socket and works under synctest.
type fakeHost struct {
	url       URL
	perMinute int

	mu    sync.Mutex
	store *objectStore
	tip   ID
	// pushes counts the pushes that the host has received, whether it has accepted them or not.
	pushes int
	// fetches counts the packs that the host has sent.
	fetches int
	// reportedSuccesses counts the calls of Report without an error.
	reportedSuccesses int
	// refuse returns the reason for refusing a push that would leave these files on the branch, or "" to accept it.
	refuse func(files []string) string
	// races is the number of pushes that someone else's commit will get ahead of.
	races int
	// crashAfterPush makes the host accept the next push, send no reply, and go down.
	crashAfterPush bool
	down           bool
	// hangs makes every push wait until its request is cancelled.
	hangs bool
}

func (h *fakeHost) Name() types.NamespacedName { return types.NamespacedName{Name: "fake"} }
func (h *fakeHost) URL() URL                   { return h.url }
func (h *fakeHost) PushesPerMinute() int       { return h.perMinute }

func (h *fakeHost) Report(err error) {
	if err == nil {
		h.locked(func() { h.reportedSuccesses++ })
	}
}

func (h *fakeHost) Access(context.Context, bool) (RepoAccess, error) {
	return RepoAccess{URL: h.url, Credentials: Credentials{HTTP: &http.Client{Transport: h}}}, nil
}

// locked runs f under the host's mutex.
func (h *fakeHost) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func (h *fakeHost) RoundTrip(request *http.Request) (*http.Response, error) {
	isPush := strings.HasSuffix(request.URL.Path, "/git-receive-pack")
	var hangs bool
	h.locked(func() { hangs = h.hangs })
	if isPush && hangs {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	var answer bytes.Buffer
	var err error
	switch {
	case h.down:
		err = errors.New("connection refused")
	case request.Method == http.MethodGet:
		err = h.listRefs(&answer)
	case isPush:
		err = h.receivePack(request.Body, &answer)
	default:
		err = h.uploadPack(&answer)
	}
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/x-git-answer"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(&answer), Request: request}, nil
}

func (h *fakeHost) listRefs(answer io.Writer) error {
	refs := packp.NewAdvRefs()
	refs.Prefix = [][]byte{[]byte("# service=git"), pktline.Flush}
	if !h.tip.IsZero() {
		refs.References["refs/heads/main"] = h.tip
	}
	if err := refs.Capabilities.Set(capability.ReportStatus); err != nil {
		return err
	}
	return refs.Encode(answer)
}

// uploadPack sends every object, as a host without shallow fetches may.
func (h *fakeHost) uploadPack(answer io.Writer) error {
	var all objectSet
	for id := range h.store.objects {
		object, err := h.store.get(id)
		if err != nil {
			return err
		}
		all.add(object)
	}
	h.fetches++
	if err := pktline.NewEncoder(answer).EncodeString("NAK\n"); err != nil {
		return err
	}
	_, err := newPackStream(&all).WriteTo(answer)
	return err
}

func (h *fakeHost) receivePack(body io.Reader, answer io.Writer) error {
	request := packp.NewReferenceUpdateRequest()
	if err := request.Decode(body); err != nil {
		return err
	}
	if err := unpack(context.Background(), request.Packfile, h.store, defaultLimits); err != nil {
		return err
	}
	h.pushes++
	if h.races > 0 {
		h.races--
		h.commit("theirs")
	}

	command := request.Commands[0]
	status := h.refuse(h.filesAt(command.New))
	if command.Old != h.tip {
		status = "fetch first"
	}
	if status == "" {
		status = "ok"
		h.tip = command.New
	}
	if h.crashAfterPush {
		h.crashAfterPush = false
		h.down = true
		return io.ErrUnexpectedEOF
	}
	report := packp.ReportStatus{UnpackStatus: "ok", CommandStatuses: []*packp.CommandStatus{{ReferenceName: command.Name, Status: status}}}
	return report.Encode(answer)
}

// commit adds someone else's commit to the branch. Like load and filesAt, it needs the mutex.
func (h *fakeHost) commit(file string) {
	onto := &revision{store: h.store, base: h.load(h.tip)}
	outgoing, err := commitOnto(onto, FileEdit{Path: file, Content: []byte(h.tip.String())})
	if err != nil {
		panic(err)
	}
	outgoing.storeIn(h.store)
	h.tip = outgoing.head.commit
}

// commitOnto returns a push with one commit.
func commitOnto(r *revision, edits ...FileEdit) (*outgoingPush, error) {
	pending := newPendingPush(r.store, r.base)
	if _, err := pending.Commit(Commit{Dir: ".", Edits: edits}); err != nil {
		return nil, err
	}
	outgoing := newOutgoingPush(r, nil)
	_, err := outgoing.add(pending)
	return outgoing, err
}

// history returns the commits of the branch, oldest first.
func (h *fakeHost) history() (commits []LogCommit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id := h.tip; !id.IsZero(); id = commits[0].parent {
		commit, err := readLogCommit(h.store, id)
		if err != nil {
			panic(err)
		}
		commits = slices.Insert(commits, 0, commit)
	}
	return commits
}

func (h *fakeHost) load(id ID) loadedCommit {
	if id.IsZero() {
		return loadedCommit{root: emptyTree}
	}
	commit, err := readLogCommit(h.store, id)
	if err != nil {
		panic(err)
	}
	root, err := loadTree(h.store, commit.tree, emptyTree)
	if err != nil {
		panic(err)
	}
	return loadedCommit{commit: id, root: root}
}

func (h *fakeHost) filesAt(id ID) (paths []string) {
	for file := range (Dir{tree: h.load(id).root}).Files() {
		paths = append(paths, file.Path)
	}
	return paths
}

// fakeWriter commits each of its waiting files in a commit of its own.
type fakeWriter struct {
	// dir is the writer's folder. Without one, it writes to the root.
	dir string
	// planTime is how long each call of Plan takes.
	planTime time.Duration
	// outsideFiles, unless it is nil, is what Plan names as its inputs beside dir.
	outsideFiles []string
	// planErr makes Plan fail after it has added its commits.
	planErr error
	// wake is called if files are still waiting after a push.
	wake func()

	mu      sync.Mutex
	waiting []string
	// planned holds the commit of each file in the last plan.
	planned map[string]ID
	// landed holds the files whose commit turned out to be on the branch after an unanswered push.
	landed, refused []string
	failures        []error
	plans           int
	// pushed has the commits that the worker has confirmed.
	pushed []ID
}

func (w *fakeWriter) Plan(pending *PendingPush) error {
	defer time.Sleep(w.planTime)
	w.mu.Lock()
	defer w.mu.Unlock()
	for file, commit := range w.planned {
		if pending.Landed(commit) {
			w.landed = append(w.landed, file)
			w.drop(file)
		}
	}
	if w.outsideFiles != nil {
		pending.NameInputs(w.dir, w.outsideFiles)
	}
	w.plans++
	w.planned = map[string]ID{}
	for _, file := range w.waiting {
		included := pending.Include(ChangeKey{Path: file}, false)
		if !included {
			continue
		}
		edit := FileEdit{Path: path.Join(w.dir, file), Content: []byte(file)}
		message := commitmsg.Trailers{Committed: time.Now()}.Compose(edit.Path)
		id, err := pending.Commit(Commit{Dir: cmp.Or(w.dir, "."), Edits: []FileEdit{edit}, Message: message})
		if err != nil {
			return err
		}
		w.planned[file] = id
	}
	return w.planErr
}

func (w *fakeWriter) Pushed(ids CommitIDs) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for file, commit := range w.planned {
		w.pushed = append(w.pushed, ids.Sent(commit))
		w.drop(file)
	}
	w.planned = nil
	if len(w.waiting) > 0 {
		w.wake()
	}
}

func (w *fakeWriter) Refused(change ChangeKey, _ string, _ bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refused = append(w.refused, change.Path)
	w.drop(change.Path)
}

func (w *fakeWriter) Failed(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = append(w.failures, err)
}

func (w *fakeWriter) drop(file string) {
	w.waiting = slices.DeleteFunc(w.waiting, func(other string) bool { return other == file })
}
