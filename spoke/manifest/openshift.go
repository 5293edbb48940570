package manifest

import (
	"maps"
	"slices"
	"strings"
)

const (
	// pullSecretAnnotation is on the Secret that OpenShift generates for a ServiceAccount, and renews within the hour.
	pullSecretAnnotation = "openshift.io/internal-registry-auth-token.service-account"
	// pullSecretRefAnnotation names that Secret on the ServiceAccount.
	pullSecretRefAnnotation = "openshift.io/internal-registry-pull-secret-ref"
	// servingCertificateAnnotation is on a Secret that the cluster's service CA has issued for a Service.
	servingCertificateAnnotation = "service.beta.openshift.io/originating-service-name"
)

// namespaceManagers are the field managers with which OpenShift adds to every Namespace. They are not among the
// controlPlaneManagers, because a Namespace that a person has applied with only a name has no other manager.
var namespaceManagers = []string{
	"cluster-policy-controller", "pod-security-admission-label-synchronization-controller", "privileged-namespaces-psa-label-syncer",
}

// namespaceAllocations are the annotations with a Namespace's user IDs, group IDs and SELinux level, and with what OpenShift
// concludes about its Pods. On another cluster, the same ranges may belong to another Namespace.
var namespaceAllocations = []string{
	"openshift.io/sa.scc.uid-range", "openshift.io/sa.scc.supplemental-groups", "openshift.io/sa.scc.mcs",
	"security.openshift.io/MinimallySufficientPodSecurityStandard",
}

// dropOpenShiftAllocations removes the ranges of a Namespace unless an author has set them, and the Pod Security labels that
// OpenShift keeps in step with the rights of the Namespace's accounts.
func dropOpenShiftAllocations(namespace Fields, managed managedFields) {
	isOpenShift := func(o managerEntry) bool { return slices.Contains(namespaceManagers, o.manager) }
	others := slices.DeleteFunc(slices.Clone(managed), isOpenShift)
	for _, key := range namespaceAllocations {
		if !others.setByAuthor("f:metadata", "f:annotations", "f:"+key) {
			delete(Get[Fields](namespace, "metadata", "annotations"), key)
		}
	}
	maps.DeleteFunc(Get[Fields](namespace, "metadata", "labels"), func(key string, _ Value) bool {
		path := []string{"f:metadata", "f:labels", "f:" + key}
		setByOpenShift := slices.ContainsFunc(managed, func(o managerEntry) bool { return isOpenShift(o) && o.owns(path...) })
		return strings.HasPrefix(key, "pod-security.kubernetes.io/") && setByOpenShift && !others.setByAuthor(path...)
	})
}

// isGeneratedPullSecret reports whether OpenShift has generated the named Secret for a ServiceAccount. managedFields cannot
// tell, because the last writer of imagePullSecrets owns the whole list.
func isGeneratedPullSecret(account Fields, name string) bool {
	if name != "" && name == Get[string](account, "metadata", "annotations", pullSecretRefAnnotation) {
		return true
	}
	// Older versions of OpenShift set no annotation. Every version puts the Secret into both of the account's lists.
	isNamed := func(ref Fields) bool { return ref["name"] == name }
	return strings.HasPrefix(name, Get[string](account, "metadata", "name")+"-dockercfg-") && generatedSecret.MatchString(name) &&
		slices.ContainsFunc(MapsAt(account, "secrets"), isNamed) && slices.ContainsFunc(MapsAt(account, "imagePullSecrets"), isNamed)
}

// generatedPullSecrets returns the names of the Secrets that OpenShift has generated for a ServiceAccount.
func generatedPullSecrets(account Fields) (names []string) {
	for _, ref := range slices.Concat(MapsAt(account, "secrets"), MapsAt(account, "imagePullSecrets")) {
		if name := Get[string](ref, "name"); isGeneratedPullSecret(account, name) {
			names = append(names, name)
		}
	}
	return names
}

// dropGeneratedPullSecrets removes from a ServiceAccount every mention of the Secrets that OpenShift has generated for it.
func dropGeneratedPullSecrets(account Fields) {
	generated := generatedPullSecrets(account)
	for _, list := range []string{"secrets", "imagePullSecrets"} {
		filterList(account, list, func(ref Fields) bool { return !slices.Contains(generated, Get[string](ref, "name")) })
	}
	delete(Get[Fields](account, "metadata", "annotations"), pullSecretRefAnnotation)
}
