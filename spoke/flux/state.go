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

// userInURL matches the user name and the password in a URL.
var userInURL = regexp.MustCompile(`://[^/\s]*@`)

// failureOf returns the message of a Ready condition without the credentials in any URL. Flux quotes a source's URL in
// full, with its password or token.
func failureOf(ready metav1.Condition) string {
	return phrase.Line(userInURL.ReplaceAllString(cmp.Or(ready.Message, ready.Reason), "://"))
}

// commitOf returns the commit hash in one of Flux's revisions, such as main@sha1:3f2a9c1.
func commitOf(revision string) string { return revision[strings.LastIndexAny(revision, ":/")+1:] }

// parseNode reads a Kustomization. An object that cannot be decoded becomes a failed Node.
func parseNode(object *unstructured.Unstructured) *Node {
	n := &Node{
		Name:    object.GetNamespace() + "/" + object.GetName(),
		Created: object.GetCreationTimestamp().Time,
		Labels:  object.GetLabels(),
	}
	var k kustomizev1.Kustomization
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &k); err != nil {
		n.Failure = "it cannot be read: " + phrase.Cause(err)
		return n
	}
	for _, dependency := range k.Spec.DependsOn {
		n.DependsOn = append(n.DependsOn, cmp.Or(dependency.Namespace, k.Namespace)+"/"+dependency.Name)
	}
	if ref := k.Spec.SourceRef; ref.Kind == GitRepository.Kind {
		n.Source = cmp.Or(ref.Namespace, k.Namespace) + "/" + ref.Name
	}
	n.Suspended = k.Spec.Suspend
	n.Applied = commitOf(k.Status.LastAppliedRevision)
	n.Attempted = commitOf(k.Status.LastAttemptedRevision)
	n.GenerationObserved = k.Status.ObservedGeneration == k.Generation

	ready := Ready(k.Status.Conditions, k.Generation)
	n.Ready = n.GenerationObserved && ready.Status == metav1.ConditionTrue
	// Unlike Failed, a rollout counts a missing artifact as a failure: the node cannot show that a commit is healthy.
	lacksArtifact := ready.Status == metav1.ConditionFalse && ready.Reason == meta.ArtifactFailedReason
	switch {
	case Failed(ready) || lacksArtifact:
		n.Failure = failureOf(ready)
	case ready.Status != metav1.ConditionTrue && LastRunFailed(&k):
		n.Failure = "its last run has ended with " + phrase.Line(k.Status.History[0].LastReconciledStatus)
	}
	return n
}

// parseSource reads a GitRepository, which must still have its managedFields. An object that cannot be decoded becomes a
// failed source.
func parseSource(object *unstructured.Unstructured) *Source {
	s := &Source{
		Name:            object.GetNamespace() + "/" + object.GetName(),
		ResourceVersion: object.GetResourceVersion(),
		OptedIn:         object.GetLabels()[v1alpha1.PinnedLabel] == "true",
		OptedOut:        object.GetLabels()[v1alpha1.PinnedLabel] == "false",
	}
	var g sourcev1.GitRepository
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &g); err != nil {
		s.Failure = "it cannot be read: " + phrase.Cause(err)
		return s
	}
	ref := cmp.Or(g.Spec.Reference, &sourcev1.GitRepositoryRef{})
	s.URL = g.Spec.URL
	s.Ref = followedRef(ref)
	switch {
	case s.Ref == "":
		s.Unpinnable = "it follows a semver range"
	case g.Spec.Verification != nil && g.Spec.Verification.VerifyTag():
		s.Ref, s.Unpinnable = "", "it verifies the signature of a tag"
	}
	s.Interval = g.Spec.Interval.Duration
	s.Pin = ref.Commit
	s.Suspended = g.Spec.Suspend
	if g.Status.Artifact != nil {
		s.Fetched = commitOf(g.Status.Artifact.Revision)
	}
	if ready := Ready(g.Status.Conditions, g.Generation); ready.Status == metav1.ConditionFalse {
		s.Failure = failureOf(ready)
	}

	pinOwners := manifest.Managers(object.Object, "spec", "ref", "commit")
	s.PinnedByWavefront = s.Pin != "" && slices.Equal(pinOwners, []string{v1alpha1.PinManager})
	switch {
	case s.Pin != "" && !s.PinnedByWavefront:
		s.Holder = joinManagers(slices.DeleteFunc(pinOwners, func(manager string) bool { return manager == v1alpha1.PinManager }))
	case s.Suspended:
		s.Holder = joinManagers(manifest.Managers(object.Object, "spec", "suspend"))
	}
	s.HasWavefrontFields = slices.Contains(manifest.Managers(object.Object), v1alpha1.PinManager)
	if s.HasWavefrontFields {
		s.Wavefront = g.Annotations[v1alpha1.WavefrontAnnotation]
		s.Previous = g.Annotations[v1alpha1.PreviousCommitAnnotation]
		s.PinnedRef = g.Annotations[v1alpha1.PinnedRefAnnotation]
		s.MovedBy = g.Annotations[v1alpha1.MovedByAnnotation]
		// A time that does not parse is left at zero, which stands for unknown.
		s.PinnedAt, _ = time.Parse(time.RFC3339Nano, g.Annotations[v1alpha1.PinnedAtAnnotation])
	}
	return s
}

// followedRef returns the full name of the ref that Flux follows without a pin, in Flux's order of precedence.
// It returns "" for a semver range, which stands for no single ref.
func followedRef(ref *sourcev1.GitRepositoryRef) string {
	switch {
	case ref.Name != "":
		// The suffix asks for the commit behind an annotated tag.
		return strings.TrimSuffix(ref.Name, "^{}")
	case ref.SemVer != "":
		return ""
	case ref.Tag != "":
		return "refs/tags/" + ref.Tag
	default:
		return "refs/heads/" + cmp.Or(ref.Branch, "master")
	}
}

// joinManagers returns the names of field managers for a message.
func joinManagers(managers []string) string {
	return phrase.Line(cmp.Or(strings.Join(managers, ", "), "unknown"))
}
