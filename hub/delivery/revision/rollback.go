package revision

import (
	"cmp"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/sourceref"
)

// WithCredentialsOf returns the revision as a cluster gets it back from a newer revision. A credential can also be
// replaced by naming another Secret, so each reference to a Secret that the newer revision has replaced stays replaced.
func (r *Revision) WithCredentialsOf(newer *Revision) *Revision {
	merged := *r
	if r.Bundle != nil && newer.Bundle != nil {
		merged.Bundle = r.Bundle.DeepCopy()
		for i := range merged.Bundle.Modules {
			keepModuleCredentials(&merged.Bundle.Modules[i], newer.Bundle.Modules)
		}
	}
	if r.Blueprint != nil && newer.Blueprint != nil {
		merged.Blueprint = r.Blueprint.DeepCopy()
		keepBlueprintCredentials(merged.Blueprint, newer.Blueprint.DeepCopy())
	}
	return &merged
}

func registryOf(module v1alpha1.ModuleReference) string { return sourceref.Host(module.URL) }

func keepModuleCredentials(module *v1alpha1.BundleModule, newerModules []v1alpha1.BundleModule) {
	instanceOf := func(m v1alpha1.BundleModule) string { return cmp.Or(string(m.ReleaseName), m.Name) }
	i := slices.IndexFunc(newerModules, func(m v1alpha1.BundleModule) bool { return instanceOf(m) == instanceOf(*module) })
	if i < 0 {
		return
	}
	newer := newerModules[i].DeepCopy()
	if module.Module.SecretRef != nil && newer.Module.SecretRef != nil && registryOf(newer.Module) == registryOf(module.Module) {
		module.Module.SecretRef = newer.Module.SecretRef
	}

	// An entry that only the newer revision has replaces an entry for the same path that only the older revision has.
	added := slices.DeleteFunc(slices.Clone(newer.ValuesFrom), func(ref v1alpha1.ValuesReference) bool {
		return ref.Kind != "Secret" || slices.Contains(module.ValuesFrom, ref)
	})
	for i, ref := range module.ValuesFrom {
		if ref.Kind != "Secret" || slices.Contains(newer.ValuesFrom, ref) {
			continue
		}
		if j := slices.IndexFunc(added, func(other v1alpha1.ValuesReference) bool { return other.TargetPath == ref.TargetPath }); j >= 0 {
			module.ValuesFrom[i] = added[j]
			added = slices.Delete(added, j, j+1)
		}
	}
}

func keepBlueprintCredentials(spec, newer *v1alpha1.BlueprintSpec) {
	keep := func(ref **v1alpha1.SecretReference, replacement *v1alpha1.SecretReference) {
		if *ref != nil && replacement != nil {
			*ref = replacement
		}
	}
	for i := range spec.Sources {
		source := &spec.Sources[i]
		for _, other := range newer.Sources {
			if other.Name != source.Name || sourceref.Host(other.URL) != sourceref.Host(source.URL) {
				continue
			}
			keep(&source.SecretRef, other.SecretRef)
			keep(&source.CertSecretRef, other.CertSecretRef)
			if source.Verify != nil && other.Verify != nil {
				keep(&source.Verify.SecretRef, other.Verify.SecretRef)
				keep(&source.Verify.TrustedRootSecretRef, other.Verify.TrustedRootSecretRef)
			}
		}
	}
	for _, layer := range spec.Kustomizations {
		for _, other := range newer.Kustomizations {
			if other.Name == layer.Name && layer.Decryption != nil && other.Decryption != nil {
				keep(&layer.Decryption.SecretRef, other.Decryption.SecretRef)
			}
		}
	}
	for i := range spec.Secrets {
		for _, other := range newer.Secrets {
			if other.Name == spec.Secrets[i].Name {
				spec.Secrets[i].SecretRef = other.SecretRef
			}
		}
	}
}
