package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"k8s.io/apimachinery/pkg/types"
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
func (h *fakeHost) Report(error)               {}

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
	var pack packStream
	for id, stored := range h.store.objects {
		pack.objects = append(pack.objects, rawObject{id: id, kind: stored.kind, data: stored.inMemory})
	}
	if err := pktline.NewEncoder(answer).EncodeString("NAK\n"); err != nil {
		return err
	}
	_, err := pack.WriteTo(answer)
	return err
}

func (h *fakeHost) receivePack(body io.Reader, answer io.Writer) error {
	request := packp.NewReferenceUpdateRequest()
	if err := request.Decode(body); err != nil {
		return err
	}
	parser, err := packfile.NewParserWithStorage(packfile.NewScanner(request.Packfile), packSink{store: h.store})
	if err != nil {
		return err
	}
	if _, err := parser.Parse(); err != nil {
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
	pending := newPendingPush(h.store, h.load(h.tip))
	id, err := pending.Commit(Commit{Dir: ".", Edits: []FileEdit{{Path: file, Content: []byte(h.tip.String())}}})
	if err != nil {
		panic(err)
	}
	for _, object := range pending.objects {
		h.store.put(object)
	}
	h.tip = id
}

func (h *fakeHost) load(id ID) loadedCommit {
	empty := loadedCommit{root: emptyTree}
	if id.IsZero() {
		return empty
	}
	loaded, err := (&clone{store: h.store, base: empty}).load(id)
	if err != nil {
		panic(err)
	}
	return loaded
}

func (h *fakeHost) filesAt(id ID) (paths []string) {
	for file := range (Dir{tree: h.load(id).root}).Files() {
		paths = append(paths, file.Path)
	}
	return paths
}

// fakeWriter commits each of its waiting files in a commit of its own.
type fakeWriter struct {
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
}

func (w *fakeWriter) Plan(pending *PendingPush) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for file, commit := range w.planned {
		if pending.Landed(commit) {
			w.landed = append(w.landed, file)
			w.drop(file)
		}
	}
	w.planned = map[string]ID{}
	for _, file := range w.waiting {
		included := pending.Include(ChangeKey{Path: file}, false)
		if !included {
			continue
		}
		id, err := pending.Commit(Commit{Dir: ".", Edits: []FileEdit{{Path: file, Content: []byte(file)}}})
		if err != nil {
			return err
		}
		w.planned[file] = id
	}
	return w.planErr
}

func (w *fakeWriter) Pushed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for file := range w.planned {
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
