package flux

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// Snapshot is Flux on one cluster. Objects are named as namespace/name, and sorted by that.
type Snapshot struct {
	Nodes   []*Node
	Sources []*Source
}

// Node is as much of a Kustomization as a rollout needs.
type Node struct {
	Name      string
	Created   time.Time
	Labels    map[string]string
	DependsOn []string
	// Source is empty unless it is a GitRepository.
	Source    string
	Suspended bool
	// Applied is the commit that it has last succeeded with, and Current is true if that was in its present generation.
	Applied string
	Current bool
	// Ready is false also while Flux only looks at it again. Failure is empty then, unless the last look has failed.
	Ready   bool
	Failure string
}

// Source is as much of a GitRepository.
type Source struct {
	Name, ResourceVersion string
	// Ref is the full name of what it follows without a pin. It is empty for a semver range.
	URL, Ref string
	Labelled bool
	// Fetched is the commit of its artifact.
	Fetched, Failure string

	// Pin is spec.ref.commit, and Ours is true if nobody else has set that. Holder is who has, or has suspended the source.
	Pin, Holder     string
	Ours, Suspended bool
	// Marked is true if our field manager has any field. The three that follow are from its annotations.
	Marked              bool
	Wavefront, Previous string
	PinnedAt            time.Time

	// WritePending is true from the start of a Move until its result has been seen. Refusal says why the last has failed.
	WritePending bool
	WriteError   string
}

var userInURL = regexp.MustCompile(`://[^/\s]*@`)

// causeOf leaves out who a URL logs in as: Flux quotes it whole, with a password or a token.
func causeOf(ready metav1.Condition) string {
	return phrase.Line(userInURL.ReplaceAllString(cmp.Or(ready.Message, ready.Reason), "://"))
}

// commitOf takes a revision, as main@sha1:….
func commitOf(revision string) string { return revision[strings.LastIndexAny(revision, ":/")+1:] }

func parseNode(object *unstructured.Unstructured) *Node {
	var k kustomizev1.Kustomization
	n := &Node{Name: object.GetNamespace() + "/" + object.GetName(), Created: object.GetCreationTimestamp().Time, Labels: object.GetLabels()}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &k); err != nil {
		n.Failure = "it cannot be read: " + phrase.Cause(err)
		return n
	}
	for _, d := range k.Spec.DependsOn {
		n.DependsOn = append(n.DependsOn, cmp.Or(d.Namespace, k.Namespace)+"/"+d.Name)
	}
	if ref := k.Spec.SourceRef; ref.Kind == GitRepository.Kind {
		n.Source = cmp.Or(ref.Namespace, k.Namespace) + "/" + ref.Name
	}
	ready := Ready(k.Status.Conditions, k.Generation)
	n.Suspended, n.Applied, n.Current = k.Spec.Suspend, commitOf(k.Status.LastAppliedRevision), k.Status.ObservedGeneration == k.Generation
	n.Ready = n.Current && ready.Status == metav1.ConditionTrue
	switch {
	case Failed(ready) || ready.Status == metav1.ConditionFalse && ready.Reason == meta.ArtifactFailedReason:
		n.Failure = causeOf(ready)
	case ready.Status != metav1.ConditionTrue && LastRunFailed(&k):
		n.Failure = "its last run has ended with " + phrase.Line(k.Status.History[0].LastReconciledStatus)
	}
	return n
}

// parseSource reads a GitRepository, which has to have its managedFields.
func parseSource(object *unstructured.Unstructured) *Source {
	var g sourcev1.GitRepository
	s := &Source{
		Name: object.GetNamespace() + "/" + object.GetName(), ResourceVersion: object.GetResourceVersion(),
		Labelled: object.GetLabels()[v1alpha1.PinnedLabel] == "true",
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &g); err != nil {
		s.Failure = "it cannot be read: " + phrase.Cause(err)
		return s
	}
	ref := cmp.Or(g.Spec.Reference, &sourcev1.GitRepositoryRef{})
	s.URL, s.Pin, s.Suspended = g.Spec.URL, ref.Commit, g.Spec.Suspend
	switch {
	case ref.Name != "":
		s.Ref = strings.TrimSuffix(ref.Name, "^{}")
	case ref.SemVer != "":
	case ref.Tag != "":
		s.Ref = "refs/tags/" + ref.Tag
	default:
		s.Ref = "refs/heads/" + cmp.Or(ref.Branch, "master")
	}
	if g.Status.Artifact != nil {
		s.Fetched = commitOf(g.Status.Artifact.Revision)
	}
	if ready := Ready(g.Status.Conditions, g.Generation); ready.Status == metav1.ConditionFalse {
		s.Failure = causeOf(ready)
	}
	pinners := manifest.Managers(object.Object, "spec", "ref", "commit")
	s.Ours = s.Pin != "" && slices.Equal(pinners, []string{v1alpha1.PinManager})
	switch {
	case s.Pin != "" && !s.Ours:
		s.Holder = cmp.Or(strings.Join(slices.DeleteFunc(pinners, func(manager string) bool { return manager == v1alpha1.PinManager }), ", "), "unknown")
	case s.Suspended:
		s.Holder = cmp.Or(strings.Join(manifest.Managers(object.Object, "spec", "suspend"), ", "), "unknown")
	}
	s.Marked = slices.Contains(manifest.Managers(object.Object), v1alpha1.PinManager)
	if s.Marked {
		s.Wavefront, s.Previous = g.Annotations[v1alpha1.WavefrontAnnotation], g.Annotations[v1alpha1.PreviousCommitAnnotation]
		s.PinnedAt, _ = time.Parse(time.RFC3339Nano, g.Annotations[v1alpha1.PinnedAtAnnotation])
	}
	s.Holder = phrase.Line(s.Holder)
	return s
}
