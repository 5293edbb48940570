package blueprint

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/flux"
	"tideway.dev/tideway/spoke/manifest"
)

// sourceApplier writes the Flux sources, and keeps Flux from sending one host's credentials to another host.
//
// A source's URL and its credentials are in two objects, which cannot change at the same moment. So a source that moves
// takes three steps: the source with the old URL loses its secretRef (withdrawCredentials), the Secret is written
// (secretPlacer), and only then does the source get the new URL and the secretRef (applyAll).
type sourceApplier struct {
	desired *DesiredPlatform
	cluster *apply.InventoryClient
}

func newSourceApplier(seen platformSnapshot) sourceApplier {
	return sourceApplier{desired: seen.desired, cluster: seen.cluster}
}

// credentialFields are the fields of a source's spec whose Secrets sign in to the source's host.
var credentialFields = []string{"secretRef", "certSecretRef"}

// withdrawCredentials is called before a Secret changes during an upgrade. If a source on the spoke signs in with the
// Secret, and still has another URL than the declared one, that source loses its reference to the Secret.
func (s sourceApplier) withdrawCredentials(ctx context.Context, secret apply.Ref, claimed claimedObjects) error {
	i := slices.IndexFunc(s.desired.spec.Sources, func(source v1alpha1.BlueprintSource) bool {
		return secret.Namespace == s.desired.namespace && slices.Contains(sourceSecretNames(source.Name), secret.Name)
	})
	if i < 0 {
		return nil
	}
	source := s.desired.spec.Sources[i]
	users, err := s.liveSources(ctx, source, claimed)
	if err != nil {
		return err
	}
	for _, live := range users {
		url := urlThatGets(live, secret.Name)
		if url == "" || url == source.URL {
			continue
		}
		withdraw := manifest.Fields{"spec": manifest.Fields{fieldThatNames(live, secret.Name): nil}}
		if err := s.cluster.Patch(ctx, live, withdraw); err != nil {
			return err
		}
	}
	return nil
}

// liveSources returns a source's object on the spoke, which may be nil, and its object of the other kind if there is one.
func (s sourceApplier) liveSources(
	ctx context.Context, source v1alpha1.BlueprintSource, claimed claimedObjects,
) ([]*unstructured.Unstructured, error) {
	objects := []*unstructured.Unstructured{claimed.sources[source.Name].Live()}
	if ref := s.otherKindRef(source); inInventory(s.cluster, ref) {
		live, err := s.cluster.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		if s.cluster.Owns(live) {
			objects = append(objects, live)
		}
	}
	return objects, nil
}

// applyAll writes the sources, and returns the first error. It tries every source even after an error, because any of
// them may just have lost its secretRef, which applying gives back.
func (s sourceApplier) applyAll(ctx context.Context, claimed claimedObjects) error {
	var firstErr error
	for _, source := range s.desired.spec.Sources {
		err := s.requireCredentials(ctx, source, claimed)
		if err == nil {
			err = s.cluster.Apply(ctx, claimed.sources[source.Name])
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// requireCredentials returns nil if the source may be written. Otherwise it returns why the source's credentials could not be placed.
func (s sourceApplier) requireCredentials(ctx context.Context, source v1alpha1.BlueprintSource, claimed claimedObjects) error {
	for _, secret := range claimed.secrets {
		if secret.sentBy == nil || secret.sentBy.Name != source.Name || secret.written {
			continue
		}
		changesKind := inInventory(s.cluster, s.otherKindRef(source))
		switch ruleWithoutCredentials(source.URL, secret.ref.Name, claimed.sources[source.Name].Live(), changesKind) {
		case writeSource:
			continue
		case writeSourceUnlessSecretExists:
			earlier, err := s.cluster.Get(ctx, secret.ref)
			// A Secret that cannot be read counts as existing if the inventory lists it.
			exists := earlier != nil || err != nil && inInventory(s.cluster, secret.ref)
			if !exists {
				continue
			}
		}
		return secret.blocker
	}
	return nil
}

// sourceRule says what may be done with a source whose declared credentials are not on the spoke.
type sourceRule int

const (
	// writeSource is for a source that already sends the same Secret to the same URL, so that writing it reveals nothing new.
	writeSource sourceRule = iota
	// keepSource is for a source that would move to another URL. It stays as it is until its credentials are placed.
	keepSource
	// writeSourceUnlessSecretExists is for a source that is new, or gains a secretRef. If the spoke has an earlier Secret of
	// that name, the Secret may be meant for another host.
	writeSourceUnlessSecretExists
)

// ruleWithoutCredentials returns the rule for a source that is declared with url and the named Secret on the spoke. live is
// the source on the spoke, or nil. changesKind is true if the inventory lists a source of the same name and the other kind.
func ruleWithoutCredentials(url, secret string, live *unstructured.Unstructured, changesKind bool) sourceRule {
	switch {
	case urlThatGets(live, secret) == url:
		return writeSource
	case live == nil && changesKind:
		return keepSource
	case live != nil && manifest.Get[string](live.Object, "spec", "url") != url:
		return keepSource
	default:
		return writeSourceUnlessSecretExists
	}
}

// otherKindRef names the GitRepository of an OCI source, or the OCIRepository of a Git source. That object exists while
// an upgrade moves the source between Git and OCI, and it refers to the same Secret.
func (s sourceApplier) otherKindRef(source v1alpha1.BlueprintSource) apply.Ref {
	if sourceKind(source) == gitKind {
		return refTo(ociKind, s.desired.namespace, source.Name)
	}
	return refTo(gitKind, s.desired.namespace, source.Name)
}

// urlThatGets returns the URL at which a source on the spoke signs in with the named Secret, or "" if live is nil or does not
// use the Secret for that.
func urlThatGets(live *unstructured.Unstructured, secret string) string {
	if live == nil || fieldThatNames(live, secret) == "" {
		return ""
	}
	return manifest.Get[string](live.Object, "spec", "url")
}

// fieldThatNames returns the one of credentialFields in which a source names a Secret, or "".
func fieldThatNames(live *unstructured.Unstructured, secret string) string {
	for _, field := range credentialFields {
		if manifest.Get[string](live.Object, "spec", field, "name") == secret {
			return field
		}
	}
	return ""
}

// needsTagName reports whether a GitRepository, which may be nil, has been found unable to fetch a tag by its commit. For a
// commit, Flux clones only the branches, and only if the repository's HEAD exists.
func needsTagName(live *unstructured.Unstructured, commit string) bool {
	if live == nil {
		return false
	}
	if live.GetAnnotations()[tagCommitAnnotation] == commit {
		return true
	}
	source, err := decode[fluxObject](live)
	if err != nil || manifest.Get[string](live.Object, "spec", "ref", "commit") != commit {
		return false
	}
	ready := flux.Ready(source.Status.Conditions, source.Metadata.Generation)
	return flux.Failed(ready) && slices.ContainsFunc([]string{"object not found", "reference not found"}, func(cause string) bool {
		return strings.Contains(ready.Message, cause)
	})
}
