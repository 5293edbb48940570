package order

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestEachKindIsInAnEarlierStageThanWhatNeedsIt(t *testing.T) {
	const rbac, admission = ".rbac.authorization.k8s.io", ".admissionregistration.k8s.io"
	for why, kinds := range map[string][2]string{
		"a definition precedes everything":       {"CustomResourceDefinition.apiextensions.k8s.io", "Namespace"},
		"a namespace precedes its contents":      {"Namespace", "ServiceAccount"},
		"a token Secret names its account":       {"ServiceAccount", "Secret"},
		"a binding names its role":               {"Role" + rbac, "RoleBinding" + rbac},
		"a claim gets its defaults from a class": {"StorageClass.storage.k8s.io", "PersistentVolumeClaim"},
		"a claim binds to its volume":            {"PersistentVolume", "PersistentVolumeClaim"},
		"a Pod gets its defaults from limits":    {"LimitRange", "Pod"},
		"a Pod is isolated from its start":       {"NetworkPolicy.networking.k8s.io", "Deployment.apps"},
		"a Pod gets variables for Services":      {"Service", "Job.batch"},
		"an operator precedes its resources":     {"StatefulSet.apps", "Widget.example.com"},
		"a Cluster names its class":              {"ClusterClass.cluster.x-k8s.io", "Cluster.cluster.x-k8s.io"},
		"a Gateway names its class":              {"GatewayClass.gateway.networking.k8s.io", "Gateway.gateway.networking.k8s.io"},
		"a namesake is a custom resource":        {"Deployment.apps", "Service.serving.knative.dev"},
		"a new quota would refuse objects":       {"Widget.example.com", "ResourceQuota"},
		"an APIService has no server yet":        {"ResourceQuota", "APIService.apiregistration.k8s.io"},
		"a webhook has no server yet":            {"APIService.apiregistration.k8s.io", "MutatingWebhookConfiguration" + admission},
		"a policy could refuse objects":          {"Widget.example.com", "ValidatingAdmissionPolicy" + admission},
	} {
		first := schema.ParseGroupKind(kinds[0])
		second := schema.ParseGroupKind(kinds[1])
		require.Less(t, StageOf(first), StageOf(second), why)
		require.Negative(t, Compare(first, second), why)
	}
}

func TestKindsOfOneStageAreOrderedByGroupAndThenByName(t *testing.T) {
	require.Negative(t, Compare(schema.ParseGroupKind("Zebra.a.example.com"), schema.ParseGroupKind("Ant.b.example.com")))
	require.Negative(t, Compare(schema.ParseGroupKind("Ant.example.com"), schema.ParseGroupKind("Zebra.example.com")))
}
