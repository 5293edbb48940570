package manifest

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// controlPlaneAccounts are the ServiceAccounts in kube-system that the controller managers create for their controllers.
// They have only a name, and so no field manager. Nothing but that name tells them from a person's account.
var controlPlaneAccounts = sets.New(strings.Fields(`
	attachdetach-controller bootstrap-signer certificate-controller cloud-node-controller cloud-node-lifecycle-controller
	cloud-provider clusterrole-aggregation-controller cronjob-controller daemon-set-controller deployment-controller
	device-taint-eviction-controller disruption-controller endpoint-controller endpointslice-controller
	endpointslicemirroring-controller ephemeral-volume-controller expand-controller generic-garbage-collector
	horizontal-pod-autoscaler job-controller legacy-service-account-token-cleaner namespace-controller node-controller
	persistent-volume-binder pod-garbage-collector podcertificaterequestcleaner podgroup-protection-controller
	pv-protection-controller pvc-protection-controller replicaset-controller replication-controller
	resource-claim-controller resourcepoolstatusrequest-controller resourcequota-controller root-ca-cert-publisher
	route-controller selinux-warning-controller service-account-controller service-cidrs-controller service-controller
	statefulset-controller storage-version-garbage-collector storage-version-migrator-controller token-cleaner
	ttl-after-finished-controller ttl-controller validatingadmissionpolicy-status-controller
	volumeattributesclass-protection-controller kube-apiserver-serving-clustertrustbundle-publisher`)...)

// IsControlPlaneAccount reports whether a ServiceAccount has the name of one that the control plane creates for itself.
func IsControlPlaneAccount(namespace, name string) bool {
	return namespace == metav1.NamespaceSystem && controlPlaneAccounts.Has(name)
}
