package flux

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// The Ref of an OCIRepository has one of these prefixes.
const (
	TagRefPrefix    = "tag:"
	SemVerRefPrefix = "semver:"
)

// parseSource reads a source of any kind, which must still have its managedFields. An object that cannot be decoded becomes a
// failed source.
func parseSource(object *unstructured.Unstructured) *Source {
	key := keyOf(object)
	s := &Source{
		Name:            key.snapshotName(),
		ResourceVersion: object.GetResourceVersion(),
		OptedIn:         object.GetLabels()[v1alpha1.PinnedLabel] == "true",
		OptedOut:        object.GetLabels()[v1alpha1.PinnedLabel] == "false",
		Suspended:       manifest.Get[bool](object.Object, "spec", "suspend"),
		Fetched:         commitOf(manifest.Get[string](object.Object, "status", "artifact", "revision")),
	}
	// An interval that does not parse is left at zero, which stands for unknown.
	s.Interval, _ = time.ParseDuration(manifest.Get[string](object.Object, "spec", "interval"))
	if ready := currentCondition(object, meta.ReadyCondition); ready.Status == metav1.ConditionFalse {
		s.Failure = failureOf(ready)
	}

	var err error
	switch key.kind {
	case gitRepositoryKind:
		err = s.readGitSpec(object)
	case ociRepositoryKind:
		err = s.readOCISpec(object)
	default:
		s.Unpinnable = "Flux has no way to pin the kind " + key.kind.Kind
		return s
	}
	if err != nil {
		s.Failure = "it cannot be read: " + phrase.Cause(err)
		s.Unpinnable = s.Failure
	}
	if s.Unpinnable != "" {
		s.Ref = ""
	}
	s.readOwners(object)
	return s
}

func (s *Source) readGitSpec(object *unstructured.Unstructured) error {
	var spec sourcev1.GitRepositorySpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Get[manifest.Fields](object.Object, "spec"), &spec); err != nil {
		return err
	}
	ref := cmp.Or(spec.Reference, &sourcev1.GitRepositoryRef{})
	s.URL, s.Ref, s.Pin = spec.URL, followedRef(ref), ref.Commit

	// To check out a commit, Flux clones ref.branch or else all branches, and it does not look at any tag object.
	isTag := strings.HasPrefix(s.Ref, "refs/tags/")
	switch {
	case spec.Verification != nil && spec.Verification.VerifyTag():
		s.Unpinnable = "its verify.mode is " + string(spec.Verification.Mode) + ", and Flux verifies no tag once a commit is set"
	case s.Ref == "":
		s.Unpinnable = "it follows a semver range, which stands for no single ref"
		return nil
	case !isTag && !strings.HasPrefix(s.Ref, "refs/heads/") && s.Ref != "HEAD":
		s.Unpinnable = "its ref.name is neither a branch nor a tag, and Flux looks for a pinned commit only on branches"
	case !isTag && ref.Branch != "" && s.Ref != "refs/heads/"+ref.Branch:
		s.Unpinnable = "its ref.name and ref.branch differ, and Flux looks for a pinned commit only on ref.branch"
	}
	s.PinWouldStall = s.Unpinnable != ""
	return nil
}

// followedRef returns the full name of the ref that Flux follows without a pin, in the order of precedence that Flux's
// Git client has. It returns "" for a semver range, which stands for no single ref.
func followedRef(ref *sourcev1.GitRepositoryRef) string {
	switch {
	case ref.Name != "":
		// The suffix asks for the commit behind an annotated tag.
		return strings.TrimSuffix(ref.Name, "^{}")
	case ref.Tag != "":
		return "refs/tags/" + ref.Tag
	case ref.SemVer != "":
		return ""
	default:
		return "refs/heads/" + cmp.Or(ref.Branch, "master")
	}
}

func (s *Source) readOCISpec(object *unstructured.Unstructured) error {
	var spec sourcev1.OCIRepositorySpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Get[manifest.Fields](object.Object, "spec"), &spec); err != nil {
		return err
	}
	ref := cmp.Or(spec.Reference, &sourcev1.OCIRepositoryRef{})
	s.URL, s.Insecure, s.Pin = spec.URL, spec.Insecure, ref.Digest
	s.Ref = TagRefPrefix + cmp.Or(ref.Tag, "latest")
	if ref.SemVer != "" {
		s.Ref = SemVerRefPrefix + ref.SemVer
		if ref.SemverFilter != "" {
			s.Unpinnable = "it has a ref.semverFilter, which a Wavefront does not follow"
		}
	}
	return nil
}

// readOwners finds out who has pinned or suspended the source, and reads the annotations of the last PinWrite.
func (s *Source) readOwners(object *unstructured.Unstructured) {
	pinOwners := manifest.Managers(object.Object, "spec", "ref", pinTargetOf(s.Name).field)
	s.PinnedByWavefront = s.Pin != "" && slices.Equal(pinOwners, []string{v1alpha1.PinManager})
	switch {
	case s.Pin != "" && !s.PinnedByWavefront:
		s.Holder = joinManagers(slices.DeleteFunc(pinOwners, func(manager string) bool { return manager == v1alpha1.PinManager }))
	case s.Suspended:
		s.Holder = joinManagers(manifest.Managers(object.Object, "spec", "suspend"))
	}
	s.HasWavefrontFields = slices.Contains(manifest.Managers(object.Object), v1alpha1.PinManager)
	if s.HasWavefrontFields {
		annotations := object.GetAnnotations()
		s.Wavefront = annotations[v1alpha1.WavefrontAnnotation]
		s.Previous = annotations[v1alpha1.PreviousCommitAnnotation]
		s.Given = annotations[v1alpha1.PinnedCommitAnnotation]
		s.PinnedRef = annotations[v1alpha1.PinnedRefAnnotation]
		s.MovedBy = annotations[v1alpha1.MovedByAnnotation]
		// A time that does not parse is left at zero, which stands for unknown.
		s.PinnedAt, _ = time.Parse(time.RFC3339Nano, annotations[v1alpha1.PinnedAtAnnotation])
	}
}

// joinManagers returns the names of field managers for a message.
func joinManagers(managers []string) string {
	return phrase.Line(cmp.Or(strings.Join(managers, ", "), "unknown"))
}
