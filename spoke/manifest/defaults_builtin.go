package manifest

import (
	"slices"
	"strings"
)

// These tables describe the structs that several kinds share. Their paths are relative to the struct.
var (
	httpGet = fixed(`"httpGet.scheme": "HTTP", "httpGet.path": "/"`)
	probe   = slices.Concat(httpGet,
		fixed(`"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3, "grpc.service": ""`))

	container = slices.Concat(
		derived("imagePullPolicy", pullPolicy),
		fixed(`"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File", "resources": {},
			"ports.*.protocol": "TCP", "env.*.valueFrom.fieldRef.apiVersion": "v1", "env.*.valueFrom.resourceFieldRef.divisor": "0"`),
		under("livenessProbe", probe), under("readinessProbe", probe), under("startupProbe", probe),
		under("lifecycle.postStart", httpGet), under("lifecycle.preStop", httpGet))

	downwardAPI = fixed(`"downwardAPI.items.*.fieldRef.apiVersion": "v1", "downwardAPI.items.*.resourceFieldRef.divisor": "0"`)
	claimSpec   = fixed(`"spec.volumeMode": "Filesystem"`)
	// Servers before 1.34 write a null creationTimestamp into every template.
	templateMetadata = fixed(`"metadata.creationTimestamp": null, "metadata": {}`)

	podSpec = slices.Concat(
		sameAs("serviceAccount", "serviceAccountName"),
		fixed(`"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
			"securityContext": {}, "terminationGracePeriodSeconds": 30`),
		under("containers.*", container), under("initContainers.*", container),
		under("volumes.*", downwardAPI, under("projected.sources.*", downwardAPI),
			under("ephemeral.volumeClaimTemplate", claimSpec, templateMetadata),
			fixed(`"configMap.defaultMode": 420, "secret.defaultMode": 420, "downwardAPI.defaultMode": 420, "projected.defaultMode": 420,
				"projected.sources.*.serviceAccountToken.expirationSeconds": 3600, "hostPath.type": ""`)))

	podTemplate = under("template", under("spec", podSpec), templateMetadata)

	webhook = fixed(`"failurePolicy": "Fail", "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {},
		"timeoutSeconds": 10, "reinvocationPolicy": "Never", "rules.*.scope": "*", "clientConfig.service.port": 443`)
	matchResources = fixed(`"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {},
		"resourceRules.*.scope": "*", "excludeResourceRules.*.scope": "*"`)
)

// builtinDefaults holds the defaults that Sanitize removes from the built-in kinds. An end-to-end test checks them against
// a real API server. Defaults that depend on a feature gate or an admission plugin are not included.
var builtinDefaults = map[string]defaultTable{
	"v1/Pod":         under("spec", podSpec, fixed(`"enableServiceLinks": true`)),
	"v1/PodTemplate": podTemplate,
	"v1/ReplicationController": slices.Concat(derived("metadata.labels", templateLabels), derived("spec.selector", templateLabels),
		under("spec", podTemplate, fixed(`"replicas": 1`))),
	"v1/Service": under("spec", sameAs("ports.*.targetPort", "port"),
		fixed(`"ports.*.protocol": "TCP", "type": "ClusterIP", "sessionAffinity": "None", "internalTrafficPolicy": "Cluster",
			"externalTrafficPolicy": "Cluster", "allocateLoadBalancerNodePorts": true,
			"sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 10800}}`)),
	"v1/Secret":                fixed(`"type": "Opaque"`),
	"v1/Namespace":             fixed(`"spec": {}`),
	"v1/Endpoints":             fixed(`"subsets.*.ports.*.protocol": "TCP"`),
	"v1/PersistentVolumeClaim": claimSpec,
	"v1/PersistentVolume":      slices.Concat(claimSpec, fixed(`"spec.persistentVolumeReclaimPolicy": "Retain", "spec.hostPath.type": ""`)),

	"apps/v1/Deployment": under("spec", podTemplate, fixed(`"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600,
		"strategy.rollingUpdate.maxSurge": "25%", "strategy.rollingUpdate.maxUnavailable": "25%", "strategy.rollingUpdate": {},
		"strategy.type": "RollingUpdate", "strategy": {}`)),
	"apps/v1/ReplicaSet": under("spec", podTemplate, fixed(`"replicas": 1`)),
	"apps/v1/DaemonSet": under("spec", podTemplate, fixed(`"revisionHistoryLimit": 10,
		"updateStrategy.rollingUpdate.maxSurge": 0, "updateStrategy.rollingUpdate.maxUnavailable": 1, "updateStrategy.rollingUpdate": {},
		"updateStrategy.type": "RollingUpdate", "updateStrategy": {}`)),
	// The server fills in a StatefulSet's updateStrategy.rollingUpdate only if the strategy has no type. So the strategy
	// can be dropped as a whole, but not field by field.
	"apps/v1/StatefulSet": under("spec", podTemplate,
		under("volumeClaimTemplates.*", claimSpec, templateMetadata,
			fixed(`"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": "Pending"}`)),
		fixed(`"replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady", "serviceName": "",
			"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
			"persistentVolumeClaimRetentionPolicy.whenDeleted": "Retain", "persistentVolumeClaimRetentionPolicy.whenScaled": "Retain",
			"persistentVolumeClaimRetentionPolicy": {}`)),

	"batch/v1/Job": slices.Concat(derived("metadata.labels", templateLabels), under("spec", podTemplate,
		when(lacks("backoffLimitPerIndex"), fixed(`"backoffLimit": 6`)),
		when(lacks("podFailurePolicy"), fixed(`"podReplacementPolicy": "TerminatingOrFailed"`)),
		// A Job with neither parallelism nor completions gets 1 for both. A Job with only parallelism is a work queue, and
		// gets no completions. So drop parallelism only if completions is set, and completions only if parallelism is gone.
		when(func(job Fields) bool { return !lacks("completions")(job) }, fixed(`"parallelism": 1`)),
		when(lacks("parallelism"), fixed(`"completions": 1`)),
		fixed(`"completionMode": "NonIndexed", "manualSelector": false, "suspend": false`))),
	"batch/v1/CronJob": under("spec", under("jobTemplate", under("spec", podTemplate), templateMetadata),
		fixed(`"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1`)),

	"autoscaling/v1/HorizontalPodAutoscaler": fixed(`"spec.minReplicas": 1`),
	"autoscaling/v2/HorizontalPodAutoscaler": fixed(`"spec.minReplicas": 1`),
	"networking.k8s.io/v1/NetworkPolicy":     fixed(`"spec.ingress.*.ports.*.protocol": "TCP", "spec.egress.*.ports.*.protocol": "TCP"`),
	"scheduling.k8s.io/v1/PriorityClass":     fixed(`"preemptionPolicy": "PreemptLowerPriority"`),
	"storage.k8s.io/v1/StorageClass":         fixed(`"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"`),
	"storage.k8s.io/v1/CSIDriver": under("spec", fixed(`"attachRequired": true, "podInfoOnMount": false, "requiresRepublish": false,
		"storageCapacity": false, "seLinuxMount": false, "fsGroupPolicy": "ReadWriteOnceWithFSType",
		"volumeLifecycleModes": ["Persistent"]`)),

	"admissionregistration.k8s.io/v1/MutatingWebhookConfiguration":   under("webhooks.*", webhook),
	"admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration": under("webhooks.*", webhook),
	"admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy": under("spec",
		under("matchConstraints", matchResources), fixed(`"failurePolicy": "Fail"`)),
	"admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding": under("spec.matchResources", matchResources),
	"apiextensions.k8s.io/v1/CustomResourceDefinition": under("spec", fixed(`"conversion": {"strategy": "None"}`),
		derived("names.listKind", func(names, _ Fields) (Value, bool) { return Get[string](names, "kind") + "List", true }),
		derived("names.singular", func(names, _ Fields) (Value, bool) { return strings.ToLower(Get[string](names, "kind")), true })),
}
