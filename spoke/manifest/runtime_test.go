package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// objectOf parses an object whose type is given as "APIVERSION KIND".
func objectOf(t *testing.T, kind, rest string) Fields {
	t.Helper()
	apiVersion, kind, _ := strings.Cut(kind, " ")
	return parse(t, "apiVersion: "+apiVersion+"\nkind: "+kind+"\n"+rest)
}

const (
	applied        = "managedFields: [{manager: kubectl-client-side-apply, fieldsV1: {'f:metadata': {}}}]"
	patroniLeader  = "leader: db-0, acquireTime: a, renewTime: b, ttl: '30', optime: '7'"
	defaultAccount = "metadata: {name: default, annotations: {openshift.io/internal-registry-pull-secret-ref: default-dockercfg-x7k2p}}\n" +
		"secrets: [{name: default-dockercfg-x7k2p}]\n"
)

func TestRuntimeObjectsAreToldFromWhatPeopleWrite(t *testing.T) {
	const configMap, secret, account = "v1 ConfigMap", "v1 Secret", "v1 ServiceAccount"
	const lock = "control-plane.alpha.kubernetes.io/leader: a"
	authored, runtime := Origin{}, Origin{Generated: true, Runtime: true}
	for why, c := range map[string]struct {
		kind, object string
		want         Origin
	}{
		"the autoscaler's status":         {configMap, "metadata: {namespace: kube-system, name: cluster-autoscaler-status}", runtime},
		"that status somewhere else":      {configMap, "metadata: {annotations: {cluster-autoscaler.kubernetes.io/last-updated: a}}", runtime},
		"a person's object of that name":  {configMap, "metadata: {namespace: shop, name: cluster-autoscaler-status}", authored},
		"a person's copy of that status":  {configMap, "metadata: {annotations: {cluster-autoscaler.kubernetes.io/last-updated: a}, " + applied + "}", authored},
		"GKE's heartbeat":                 {configMap, "metadata: {namespace: kube-system, name: gke-common-webhook-heartbeat}", runtime},
		"aws-auth":                        {configMap, "metadata: {namespace: kube-system, name: aws-auth}\ndata: {mapRoles: a}", authored},
		"a leader's lock":                 {configMap, "metadata: {annotations: {" + lock + "}}", runtime},
		"a lock on somebody's data":       {configMap, "metadata: {annotations: {" + lock + "}}\ndata: {a: b}", authored},
		"Stolon's lock and configuration": {configMap, "metadata: {annotations: {" + lock + ", stolon-clusterdata: a}}", authored},
		"Patroni's lock":                  {configMap, "metadata: {annotations: {" + patroniLeader + "}}", runtime},
		"Patroni's configuration":         {configMap, "metadata: {annotations: {config: a, initialize: b}}", authored},
		"Datadog's cursor":                {configMap, "metadata: {}\ndata: {event.tokenKey: a, event.tokenTimestamp: b}", runtime},
		"OpenShift's pull Secret":         {secret, "metadata: {annotations: {openshift.io/internal-registry-auth-token.service-account: a}, ownerReferences: [{name: a}]}", runtime},
		"OpenShift's serving certificate": {secret, "metadata: {annotations: {service.beta.openshift.io/originating-service-name: a}, ownerReferences: [{name: a}]}", runtime},
		"a copy of that certificate":      {secret, "metadata: {annotations: {service.beta.openshift.io/originating-service-name: a}}", authored},
		"an untouched account":            {account, defaultAccount + "imagePullSecrets: [{name: default-dockercfg-x7k2p}]", runtime},
		"an account with a pull Secret":   {account, defaultAccount + "imagePullSecrets: [{name: default-dockercfg-x7k2p}, {name: quay}]", authored},
		"a copy of an operator":           {"operators.coreos.com/v1alpha1 ClusterServiceVersion", "metadata: {labels: {olm.copiedFrom: a}}", runtime},
		"the record of an add-on of AKS": {
			secret, "metadata: {namespace: kube-system, name: sh.helm.release.v1.aks-managed-keda.v9, labels: {owner: helm}, managedFields: [{manager: helm}]}",
			Origin{Generated: true, Runtime: true, Confidential: true},
		},
		"the record of a person's release": {
			secret, "metadata: {namespace: kube-system, name: sh.helm.release.v1.keda.v9, labels: {owner: helm}}",
			Origin{Generated: true, Irreplaceable: true, Confidential: true},
		},
		"a Namespace that was applied with only a name": {
			"v1 Namespace", "metadata: {managedFields: [{manager: cluster-policy-controller, fieldsV1: {'f:metadata': {}}}]}", authored,
		},
	} {
		require.Equal(t, c.want, OriginOf(objectOf(t, c.kind, c.object)), why)
	}
}

func TestSanitizeRemovesWhatPlatformsAssign(t *testing.T) {
	const ranges = "annotations: {openshift.io/sa.scc.uid-range: 1000/10}"
	const level = "labels: {pod-security.kubernetes.io/warn: restricted}"
	setBy := func(manager string) string {
		return ", managedFields: [{manager: " + manager + ", fieldsV1: {'f:metadata': {" +
			"'f:annotations': {'f:openshift.io/sa.scc.uid-range': {}}, 'f:labels': {'f:pod-security.kubernetes.io/warn': {}}}}}]"
	}
	for why, c := range map[string]struct{ kind, live, want string }{
		"what OpenShift gives a Namespace": {"v1 Namespace", "metadata: {" + ranges + ", " + level + setBy("cluster-policy-controller") + "}", "metadata: {}"},
		"what a person gives it":           {"v1 Namespace", "metadata: {" + ranges + ", " + level + setBy("oc") + "}", "metadata: {" + ranges + ", " + level + "}"},
		"without managedFields":            {"v1 Namespace", "metadata: {" + ranges + ", " + level + "}", "metadata: {" + level + "}"},
		"only the generated pull Secret": {
			"v1 ServiceAccount", defaultAccount + "imagePullSecrets: [{name: default-dockercfg-quay1}, {name: default-dockercfg-x7k2p}]",
			"metadata: {name: default}\nimagePullSecrets: [{name: default-dockercfg-quay1}]",
		},
		"the pull Secret of an older OpenShift": {
			"v1 ServiceAccount", "metadata: {name: a}\nsecrets: [{name: a-dockercfg-x7k2p}]\nimagePullSecrets: [{name: a-dockercfg-x7k2p}]", "metadata: {name: a}",
		},
		"the leader in a chart's lock": {"v1 ConfigMap", "metadata: {annotations: {team: a, " + patroniLeader + "}}", "metadata: {annotations: {team: a}}"},
		"a NodePool's hash":            {"karpenter.sh/v1 NodePool", "metadata: {annotations: {karpenter.sh/nodepool-hash: '1'}}", "metadata: {}"},
		"the count of GKE's autoscaler": {
			"x/v1 Pool", "metadata: {managedFields: [{manager: vpa-recommender, subresource: scale, fieldsV1: {'f:spec': {'f:replicas': {}}}}]}\nspec: {replicas: 3}",
			"metadata: {}\nspec: {}",
		},
	} {
		object := objectOf(t, c.kind, c.live)
		Sanitize(object, nil, nil)
		require.Equal(t, objectOf(t, c.kind, c.want), object, why)
	}
}

func TestAHandWrittenDocumentKeepsWhatOpenShiftHasAssigned(t *testing.T) {
	for kind, text := range map[string]string{
		"v1 Namespace":      "metadata: {name: a, annotations: {openshift.io/sa.scc.uid-range: 1000/10}}",
		"v1 ServiceAccount": defaultAccount + "imagePullSecrets: [{name: default-dockercfg-x7k2p}, {name: quay}]",
	} {
		live := objectOf(t, kind, text)
		facts, _ := Sanitize(live, nil, nil)
		require.False(t, Adapt(objectOf(t, kind, text), live, facts, nil).Changed, kind)
	}
}
