package blueprint

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/delivery/sourceref"
)

// earlierHosts knows to which hosts the stored revisions of a fleet Blueprint give their credentials. The hub signs in to a
// source's host itself to resolve the ref, before any cluster's marker could refuse the credentials. It is for one goroutine.
type earlierHosts struct {
	store revision.Store
	owner revision.Owner
	// unread are the ids of the revisions that are not in bindings yet.
	unread   []string
	bindings []sourceref.Binding
}

func newEarlierHosts(store revision.Store, b *v1alpha1.Blueprint) *earlierHosts {
	hosts := &earlierHosts{store: store, owner: revision.Owner{Kind: v1alpha1.BlueprintKind, Namespace: b.Namespace, Name: b.Name}}
	if b.Status.Rollout != nil {
		for _, listed := range b.Status.Rollout.Revisions {
			hosts.unread = append(hosts.unread, listed.ID)
		}
	}
	return hosts
}

// inMemory stands in for a keyed digest. These bindings are never stored, and so may hold the values themselves.
func inMemory(value string) string { return value }

// require returns a *problem.Problem if a source of the platform would get credentials that are bound to another host.
func (h *earlierHosts) require(ctx context.Context, platform v1alpha1.BlueprintSpec, secrets revision.Inputs) error {
	for _, use := range h.credentialsOf(platform, secrets) {
		if err := h.read(ctx); err != nil {
			return err
		}
		if err := sourceref.RequireBinding(h.bindings, use.secret, use.url, inMemory); err != nil {
			return err
		}
	}
	return nil
}

// read adds the bindings of the unread revisions. A revision that is no longer stored has none.
func (h *earlierHosts) read(ctx context.Context) error {
	for len(h.unread) > 0 {
		stored, err := h.store.Get(ctx, h.owner, h.unread[0])
		if err != nil && reasonOf(err) != v1alpha1.RevisionNotFoundReason {
			return err
		}
		if err == nil && stored.Blueprint != nil {
			for _, use := range h.credentialsOf(*stored.Blueprint, stored.Secrets) {
				h.bindings = append(h.bindings, sourceref.BindingsOf(use.secret, use.url, inMemory)...)
			}
		}
		h.unread = slices.Delete(h.unread, 0, 1)
	}
	return nil
}

// credentialUse is a Secret with which a source signs in at a URL.
type credentialUse struct {
	secret *corev1.Secret
	url    string
}

func (h *earlierHosts) credentialsOf(platform v1alpha1.BlueprintSpec, secrets revision.Inputs) []credentialUse {
	var uses []credentialUse
	for _, source := range platform.Sources {
		for _, ref := range []*v1alpha1.SecretReference{source.SecretRef, source.CertSecretRef} {
			if secret := secrets.Secret(h.owner.Namespace, ref); secret != nil {
				uses = append(uses, credentialUse{secret: secret, url: source.URL})
			}
		}
	}
	return uses
}
