package mirror

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
)

// The channels of the compressor must not belong to the synctest bubble that happens to use it first.
var _ = spoke.NewText(make([]byte, 1<<20)).Bytes()

var (
	configMaps = spoke.Type{
		GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Kind: "ConfigMap", Namespaced: true,
	}
	shop       = spoke.Only("shop")
	epoch      = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	alice      = changeOrigin{author: attribution.Author{Name: "Alice", Username: "alice"}}
	bob        = changeOrigin{author: attribution.Author{Name: "Bob", Username: "bob"}}
	unresolved = changeOrigin{author: attribution.Unresolved}
)

// at returns the time that is some seconds after epoch.
func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

// viewOf returns a view of the ConfigMaps in the namespace shop. Without operations, all operations are mirrored.
func viewOf(operations ...v1alpha1.Operation) policy.View {
	rule := v1alpha1.ResourceRule{Resources: []string{"configmaps"}, Operations: operations}
	return policy.View{Selections: []policy.Selection{{Rule: rule, Namespaces: shop}}}
}

func configMap(name, value string) *spoke.Object {
	text := fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: shop\ndata:\n  key: %s\n", name, value)
	return &spoke.Object{Namespace: "shop", Name: name, UID: types.UID(name), ResourceVersion: value, YAML: spoke.NewText([]byte(text))}
}

func itemOf(name, value string) *folder.LiveObject {
	return &folder.LiveObject{Type: &configMaps, Object: configMap(name, value), Operations: policy.AllOperations}
}

func changeOf(operation spoke.WatchOperation, name, value string) queuedChange {
	return queuedChange{Change: folder.Change{LiveObject: itemOf(name, value), Operation: operation}}
}

// testMirror is a real target and its writer, without a cluster and without a Git host. The test delivers the watch events
// and plays the branch's worker. A testMirror has to be used inside synctest.Test.
type testMirror struct {
	t       *testing.T
	target  *target
	config  Config
	handler watchHandler
	writer  *branchWriter
	// branch collects the commits of all pushes.
	branch *git.PendingPush
	// mirrors holds target, and adds to woken each target that it asks to have reconciled.
	mirrors *Mirrors
	woken   []types.NamespacedName
}

// newTestMirror returns a mirror that has pushed a first snapshot with the ConfigMap "a".
func newTestMirror(t *testing.T) *testMirror {
	t.Helper()
	messages, err := commitmsg.Parse(v1alpha1.MessageTemplates{})
	require.NoError(t, err)
	m := &testMirror{t: t, branch: git.NewPendingPush(), config: Config{
		Name:         types.NamespacedName{Namespace: "team", Name: "main"},
		Gaps:         NewGapLog(nil),
		SourceConfig: SourceConfig{ClusterName: "east", ClusterID: "id", IDConfirmed: true, Cluster: &spoke.Cluster{}, View: viewOf()},
		DestinationConfig: DestinationConfig{
			Path: "east", CommitWindow: 5 * time.Second, MaxDelay: time.Minute, Format: &folder.DocumentFormat{}, Messages: messages,
			Committer: git.CommitIdentity{Name: "Tideway", Email: "tideway@example.com"}, Prune: v1alpha1.PruneOnEvent,
		},
	}}
	m.mirrors = New(nil, func(name types.NamespacedName) { m.woken = append(m.woken, name) })
	m.target = newTarget(m.config, nil, newMetrics(), m.mirrors.Epoch, func() {})
	m.mirrors.targets[m.config.Name] = m.target
	m.writer = newBranchWriter(m.target, Config{DestinationConfig: DestinationConfig{Path: "east"}})
	m.reconfigure(func(*Config) {})
	m.handler.Listed(shop, []*spoke.Object{configMap("a", "first")}, "1")
	m.handler.StateChanged(spoke.StreamState{Live: shop})
	require.Equal(t, 1, m.push())
	return m
}

func (m *testMirror) reconfigure(edit func(*Config)) {
	edit(&m.config)
	m.config.Routes = m.config.View.Routes(&spoke.Catalog{Types: []spoke.Type{configMaps}})
	s := m.target.lock()
	defer m.target.unlock()
	watches, _ := s.reconfigure(m.config, func() *git.Registration { return nil }, time.Now())
	if len(watches) > 0 {
		m.handler = watchHandler{target: m.target, watch: watches[0]}
	}
}

// wait lets time pass, and the timers fire.
func (m *testMirror) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// push plans what is due, has the remote accept the plan, and returns the number of commits.
func (m *testMirror) push() int {
	m.t.Helper()
	require.NoError(m.t, m.writer.Plan(m.branch))
	commits := len(m.writer.unconfirmed.commits)
	m.writer.Pushed(nil)
	return commits
}

// fileOfA returns the content of ConfigMap a's file on the branch, or "" if there is no such file.
func (m *testMirror) fileOfA() string {
	m.t.Helper()
	dir, err := m.branch.Dir("east")
	require.NoError(m.t, err)
	file, err := dir.File("shop/configmaps/a.yaml")
	require.NoError(m.t, err)
	if file.ID.IsZero() {
		return ""
	}
	content, err := dir.Read(file)
	require.NoError(m.t, err)
	return string(content)
}

func (m *testMirror) status() Status {
	s := m.target.lock()
	defer m.target.unlock()
	return s.status()
}

// outcomes hands the requests to the mirror, as their reconciler does, and returns their outcomes in the same order.
func (m *testMirror) outcomes(specs ...RequestSpec) []RequestOutcome {
	s := m.target.lock()
	defer m.target.unlock()
	byUID := s.setRequests(specs, time.Now())
	var outcomes []RequestOutcome
	for _, spec := range specs {
		outcomes = append(outcomes, byUID[spec.UID])
	}
	return outcomes
}
