package blueprint

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// maxBindings is how many bindings the marker keeps besides those in use. The oldest are dropped first.
const maxBindings = 64

// credentialBinder keeps each credential of a source with the host that it was first placed for. It writes nothing.
type credentialBinder struct {
	sources  sourceApplier
	marker   *platformMarker
	digester secretDigester
}

func (b credentialBinder) digest(value string) string { return b.digester.ofValue(value).Digest }

// bindAll blocks each copy whose credentials are not meant for its source's host. It returns the bindings that the marker
// has to hold before the other copies are placed.
func (b credentialBinder) bindAll(ctx context.Context, claimed claimedObjects) ([]sourceref.Binding, error) {
	known := slices.Clone(b.marker.Bindings)
	for _, secret := range claimed.secrets {
		if secret.sentBy == nil || secret.blocker != nil {
			continue
		}
		inUse, err := b.bindingsOnSpoke(ctx, secret, claimed)
		if err != nil {
			return nil, err
		}
		known = addUnrecordedBindings(known, inUse)
	}
	var wanted []sourceref.Binding
	for _, secret := range claimed.secrets {
		if secret.sentBy == nil || secret.blocker != nil {
			continue
		}
		secret.blocker = requireBinding(known, secret.original, secret.sentBy.URL, b.digest, b.sources.desired.mayHaveNewerSecrets())
		if secret.blocker == nil {
			wanted = append(wanted, sourceref.BindingsOf(secret.original, secret.sentBy.URL, b.digest)...)
		}
	}
	earlier := slices.DeleteFunc(known, func(binding sourceref.Binding) bool { return slices.Contains(wanted, binding) })
	return append(earlier[max(0, len(earlier)-maxBindings):], wanted...), nil
}

// bindingsOnSpoke returns the bindings of the copy that is on the spoke, to the URLs that the copy is sent to now.
func (b credentialBinder) bindingsOnSpoke(ctx context.Context, secret *secretCopy, claimed claimedObjects) ([]sourceref.Binding, error) {
	if secret.claim.Live() == nil {
		return nil, nil
	}
	placed, err := decode[corev1.Secret](secret.claim.Live())
	if err != nil {
		return nil, err
	}
	placed.Name = secret.original.Name
	users, err := b.sources.liveSources(ctx, *secret.sentBy, claimed)
	if err != nil {
		return nil, err
	}
	var bindings []sourceref.Binding
	for _, live := range users {
		if url := urlThatGets(live, apply.RefOf(secret.claim.Live()).Name); url != "" {
			bindings = append(bindings, sourceref.BindingsOf(placed, url, b.digest)...)
		}
	}
	return bindings, nil
}

// addUnrecordedBindings adds the bindings in use whose credentials the marker does not know, as after an upgrade of the hub
// or a change of its key. The spoke does not say which hub Secret a copy is from, so inUse has the name that is declared now.
// A binding is left out if the marker shows that the host has had its credentials only from other Secrets.
func addUnrecordedBindings(known, inUse []sourceref.Binding) []sourceref.Binding {
	for _, binding := range inUse {
		var recorded, sameHost, sameSecret bool
		for _, other := range known {
			recorded = recorded || other.Digest == binding.Digest
			sameHost = sameHost || other.Host == binding.Host
			sameSecret = sameSecret || other.Host == binding.Host && other.Secret == binding.Secret
		}
		if !recorded && (sameSecret || !sameHost) {
			known = append(known, binding)
		}
	}
	return known
}

// requireBinding returns a *problem.Problem if a Secret must not be placed for a source with the given URL. If the Secret
// is newer than the URL, a credential that the host has not had yet may be another host's.
func requireBinding(known []sourceref.Binding, secret *corev1.Secret, url string, digest func(string) string, isNewer bool) error {
	if err := sourceref.RequireBinding(known, secret, url, digest); err != nil || !isNewer || sourceref.NamesHost(secret, url) {
		return err
	}
	for _, binding := range sourceref.BindingsOf(secret, url, digest) {
		if !binding.IsKnownIn(known) {
			return problem.New(v1alpha1.CredentialRefusedReason,
				"the credentials in Secret %s are newer than the cluster's revision, and may not be for %s: "+
					"list the hosts that they are meant for in the Secret's annotation %s",
				secret.Name, binding.Host, v1alpha1.CredentialHostAnnotation)
		}
	}
	return nil
}
