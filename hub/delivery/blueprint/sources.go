package blueprint

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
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

// withdrawCredentials is called before a Secret changes during an upgrade. If the Secret holds a source's credentials,
// and the source on the spoke still has another URL than the declared one, that source loses its secretRef.
func (s sourceApplier) withdrawCredentials(ctx context.Context, secret apply.Ref, claimed claimedObjects) error {
	i := slices.IndexFunc(s.desired.spec.Sources, func(source v1alpha1.BlueprintSource) bool {
		return s.desired.credentialsRef(source) == secret
	})
	if i < 0 {
		return nil
	}
	source := s.desired.spec.Sources[i]
	users := []*unstructured.Unstructured{claimed.sources[source.Name].Live()}
	if ref := s.otherKindRef(source); inInventory(s.cluster, ref) {
		live, err := s.cluster.Get(ctx, ref)
		if err != nil {
			return err
		}
		if s.cluster.Owns(live) {
			users = append(users, live)
		}
	}
	for _, live := range users {
		url := authenticatedURL(live)
		if url == "" || url == source.URL {
			continue
		}
		if err := s.cluster.Patch(ctx, live, manifest.Fields{"spec": manifest.Fields{"secretRef": nil}}); err != nil {
			return err
		}
	}
	return nil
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
	ref := s.desired.credentialsRef(source)
	i := slices.IndexFunc(claimed.secrets, func(secret *secretCopy) bool { return secret.ref == ref })
	if i < 0 || claimed.secrets[i].written {
		return nil
	}
	changesKind := inInventory(s.cluster, s.otherKindRef(source))
	switch ruleWithoutCredentials(source.URL, claimed.sources[source.Name].Live(), changesKind) {
	case writeSource:
		return nil
	case writeSourceUnlessSecretExists:
		earlier, err := s.cluster.Get(ctx, ref)
		// A Secret that cannot be read counts as existing if the inventory lists it.
		exists := earlier != nil || err != nil && inInventory(s.cluster, ref)
		if !exists {
			return nil
		}
	}
	return claimed.secrets[i].blocker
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

// ruleWithoutCredentials returns the rule for a source that is declared with url. live is the source on the spoke, or nil.
// changesKind is true if the inventory lists a source of the same name and the other kind.
func ruleWithoutCredentials(url string, live *unstructured.Unstructured, changesKind bool) sourceRule {
	switch {
	case authenticatedURL(live) == url:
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

// authenticatedURL returns the URL to which a source on the spoke sends credentials, or "" if live is nil or has no secretRef.
func authenticatedURL(live *unstructured.Unstructured) string {
	if live == nil || manifest.Get[string](live.Object, "spec", "secretRef", "name") == "" {
		return ""
	}
	return manifest.Get[string](live.Object, "spec", "url")
}
