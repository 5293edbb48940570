package blueprint

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// A source's URL and its credentials are in two objects, which cannot change at once. So that Flux shows neither host the
// other's credentials, the old URL loses them first, then the Secret is written, and last the new URL gets them.

// withdrawCredentials takes a Secret that is about to change from its source, if an upgrade has yet to move that.
func (v *visit) withdrawCredentials(ctx context.Context, c *secretCopy) error {
	i := slices.IndexFunc(v.spec.Sources, func(s v1alpha1.BlueprintSource) bool { return v.credentialsOf(s) == c.ref })
	if i < 0 || v.marker.Target == nil || !c.claim.Due() {
		return nil
	}
	source := v.spec.Sources[i]
	users := []*unstructured.Unstructured{v.sources[source.Name].Live()}
	if ref := v.predecessorOf(source); v.isListed(ref) {
		live, err := v.ledger.Get(ctx, ref)
		if err != nil {
			return err
		} else if v.ledger.Owns(live) {
			users = append(users, live)
		}
	}
	for _, live := range users {
		if url := authenticatedURL(live); url != "" && url != source.URL {
			if err := v.ledger.Patch(ctx, live, manifest.Fields{"spec": manifest.Fields{"secretRef": nil}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// requireCredentials keeps a source as it is until its credentials are placed, if it would move or get earlier ones.
func (v *visit) requireCredentials(ctx context.Context, source v1alpha1.BlueprintSource) error {
	ref, live := v.credentialsOf(source), v.sources[source.Name].Live()
	i := slices.IndexFunc(v.copies, func(c *secretCopy) bool { return c.ref == ref })
	if i < 0 || v.copies[i].written || authenticatedURL(live) == source.URL {
		return nil
	}
	moves := v.isListed(v.predecessorOf(source))
	if live != nil {
		moves = manifest.Get[string](live.Object, "spec", "url") != source.URL
	}
	if moves {
		return v.copies[i].obstacle
	}
	// A Secret that is listed and cannot be read counts as there.
	if earlier, err := v.ledger.Get(ctx, ref); earlier != nil || err != nil && v.isListed(ref) {
		return v.copies[i].obstacle
	}
	return nil
}

func (v *visit) credentialsOf(source v1alpha1.BlueprintSource) apply.Ref {
	return refTo(secretKind, v.namespace, credentialsName(source))
}

// predecessorOf names the object that a source was, if it has moved between Git and OCI.
func (v *visit) predecessorOf(source v1alpha1.BlueprintSource) apply.Ref {
	if kindOf(source) == gitKind {
		return refTo(ociKind, v.namespace, source.Name)
	}
	return refTo(gitKind, v.namespace, source.Name)
}

// authenticatedURL returns the URL to which a source on the spoke shows credentials, if there is one.
func authenticatedURL(live *unstructured.Unstructured) string {
	if live == nil || manifest.Get[string](live.Object, "spec", "secretRef", "name") == "" {
		return ""
	}
	return manifest.Get[string](live.Object, "spec", "url")
}
