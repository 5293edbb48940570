package blueprint

import (
	"tideway.dev/tideway/api/v1alpha1"
)

// These return the names that the Secrets of a source, and the keys of a layer, have on the spoke.
func credentialsName(source string) string  { return source + "-credentials" }
func certificatesName(source string) string { return source + "-certificates" }
func verificationName(source string) string { return source + "-verification" }
func trustedRootName(source string) string  { return source + "-trusted-root" }
func decryptionName(layer string) string    { return layer + "-decryption" }

// sourceSecretNames returns the names of all Secrets that a source may have on the spoke.
func sourceSecretNames(source string) []string {
	return []string{credentialsName(source), certificatesName(source), verificationName(source), trustedRootName(source)}
}

// declaredSecret is an entry of spec.secrets, or a Secret that a source or a layer names.
type declaredSecret struct {
	// original is the name on the hub, and name is the name on the spoke.
	original, name string
	// namespaces is empty for the namespace of Flux's objects.
	namespaces []v1alpha1.NamespaceName
	// source names the source that the Secret is for, or is "".
	source string
	// sentBy is the source that signs in to its host with the Secret, or nil.
	sentBy *v1alpha1.BlueprintSource
}

// declaredSecrets returns the Secrets that the sources and the layers name, and then spec.secrets.
func declaredSecrets(spec v1alpha1.BlueprintSpec) []declaredSecret {
	all := secretsForFlux(spec)
	for _, placed := range spec.Secrets {
		secret := declaredSecret{original: placed.Name, name: placed.Name, namespaces: placed.Namespaces}
		if placed.SecretRef != nil {
			secret.original = string(placed.SecretRef.Name)
		}
		all = append(all, secret)
	}
	return all
}

// secretsForFlux returns the Secrets that the sources and the layers name.
func secretsForFlux(spec v1alpha1.BlueprintSpec) []declaredSecret {
	var all []declaredSecret
	add := func(original *v1alpha1.SecretReference, secret declaredSecret) {
		if original != nil {
			secret.original = string(original.Name)
			all = append(all, secret)
		}
	}
	for _, source := range spec.Sources {
		add(source.SecretRef, declaredSecret{name: credentialsName(source.Name), source: source.Name, sentBy: &source})
		add(source.CertSecretRef, declaredSecret{name: certificatesName(source.Name), source: source.Name, sentBy: &source})
		if source.Verify != nil {
			add(source.Verify.SecretRef, declaredSecret{name: verificationName(source.Name), source: source.Name})
			add(source.Verify.TrustedRootSecretRef, declaredSecret{name: trustedRootName(source.Name), source: source.Name})
		}
	}
	for _, layer := range spec.Kustomizations {
		if layer.Decryption != nil {
			add(layer.Decryption.SecretRef, declaredSecret{name: decryptionName(string(layer.Name))})
		}
	}
	return all
}
