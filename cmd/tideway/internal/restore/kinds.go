package restore

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// These are the kinds that a restore treats in a way of their own.
var (
	namespaceKind    = schema.GroupKind{Kind: "Namespace"}
	secretKind       = schema.GroupKind{Kind: "Secret"}
	accountKind      = schema.GroupKind{Kind: "ServiceAccount"}
	serviceKind      = schema.GroupKind{Kind: "Service"}
	podKind          = schema.GroupKind{Kind: "Pod"}
	claimKind        = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind       = schema.GroupKind{Kind: "PersistentVolume"}
	quotaKind        = schema.GroupKind{Kind: "ResourceQuota"}
	limitRangeKind   = schema.GroupKind{Kind: "LimitRange"}
	storageClassKind = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}

	mutatingWebhookKind = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}

	kustomizationKind = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	helmReleaseKind   = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	applicationKind   = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}

	applicationSetKind = schema.GroupKind{Group: "argoproj.io", Kind: "ApplicationSet"}
)

// oneOffKinds are the kinds, as "Kind.group", whose objects ask for one action. Creating such an object again repeats the action.
// docs/restoring.md has the same list.
var oneOffKinds = []string{
	"Pod", "Job.batch", "CertificateSigningRequest.certificates.k8s.io", "StorageVersionMigration.storagemigration.k8s.io",
	"VolumeSnapshot.snapshot.storage.k8s.io", "VolumeGroupSnapshot.groupsnapshot.storage.k8s.io",
	"VolumeSnapshotContent.snapshot.storage.k8s.io", "VolumeGroupSnapshotContent.groupsnapshot.storage.k8s.io",
	"Workflow.argoproj.io", "AnalysisRun.argoproj.io", "Experiment.argoproj.io",
	"PipelineRun.tekton.dev", "TaskRun.tekton.dev", "CustomRun.tekton.dev",
	"Backup.velero.io", "Restore.velero.io", "DeleteBackupRequest.velero.io", "Backup.postgresql.cnpg.io",
	"CertificateRequest.cert-manager.io", "Order.acme.cert-manager.io", "Challenge.acme.cert-manager.io",
	"JobSet.jobset.x-k8s.io", "RayJob.ray.io", "SparkApplication.sparkoperator.k8s.io", "TestRun.k6.io",
	"VirtualMachineInstanceMigration.kubevirt.io", "VirtualMachineRestore.snapshot.kubevirt.io", "NodeClaim.karpenter.sh",
	"Operation.ops.crossplane.io",
}

func isOneOff(kind schema.GroupKind) bool { return slices.Contains(oneOffKinds, kind.String()) }

// delivererKinds are the kinds, as "Kind.group", whose controllers apply other objects.
var delivererKinds = []string{
	kustomizationKind.String(), helmReleaseKind.String(), applicationKind.String(), applicationSetKind.String(),
	"FluxInstance.fluxcd.controlplane.io", "ResourceSet.fluxcd.controlplane.io", "HelmChart.helm.cattle.io",
}

func isDeliverer(kind schema.GroupKind) bool { return slices.Contains(delivererKinds, kind.String()) }
