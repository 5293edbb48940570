package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOriginOf(t *testing.T) {
	const (
		setsOwner   = `"f:metadata": {"f:ownerReferences": {'k:{"uid":"u"}': {}}}`
		oneField    = `"f:spec": {"f:a": {}}`
		twoFields   = `"f:spec": {"f:b": {}, "f:c": {}}`
		byOperator  = `managedFields: [{manager: operator, fieldsV1: {` + setsOwner + `, ` + oneField + `}}]`
		byTheServer = `managedFields: [{manager: kube-controller-manager, fieldsV1: {` + oneField + `}}]`
	)
	ownedBy := func(apiVersion, kind string) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, uid: u, controller: true}], ", apiVersion, kind)
	}
	owned := ownedBy("a.io/v1", "Database")
	alsoBy := func(manager, fields string) string {
		return strings.TrimSuffix(byOperator, "]") + fmt.Sprintf(", {manager: %s, fieldsV1: {%s}}]", manager, fields)
	}
	authored, generated, irreplaceable := Origin{}, Origin{Generated: true}, Origin{Generated: true, Irreplaceable: true}
	for why, c := range map[string]struct {
		kind, metadata string
		want           Origin
	}{
		"an operator's child":                   {"a.io/v1 Thing", owned + byOperator, generated},
		"an owned object without managedFields": {"a.io/v1 Thing", owned, generated},
		"a child that someone has edited":       {"a.io/v1 Thing", owned + alsoBy("kubectl-edit", oneField), generated},
		"applied by a tool, and then adopted":   {"a.io/v1 Thing", owned + alsoBy("kubectl-client-side-apply", oneField), authored},
		"written by a script, and then adopted": {"a.io/v1 Thing", owned + alsoBy("script", twoFields), authored},
		"an EndpointSlice of the control plane": {"discovery.k8s.io/v1 EndpointSlice", byTheServer, generated},
		"an EndpointSlice made by hand":         {"discovery.k8s.io/v1 EndpointSlice", "managedFields: [{manager: kubectl, fieldsV1: {" + oneField + "}}]", authored},
		"Endpoints that are a lock":             {"v1 Endpoints", "annotations: {leader: a, renewTime: b}", generated},
		"an operator's password":                {"v1 Secret", owned + byOperator, irreplaceable},
		"the Secret of an ExternalSecret":       {"v1 Secret", ownedBy("external-secrets.io/v1", "ExternalSecret") + byOperator, generated},
		"the Secret of a SealedSecret":          {"v1 Secret", ownedBy("bitnami.com/v1alpha1", "SealedSecret") + byOperator, generated},
		"a ServiceAccount's token":              {"v1 Secret", "annotations: {kubernetes.io/service-account.name: a}", generated},
		"a composed resource":                   {"a.io/v1 Bucket", owned + "annotations: {crossplane.io/external-name: b}, " + byOperator, irreplaceable},
		"a Machine":                             {"cluster.x-k8s.io/v1beta2 Machine", owned + byOperator, irreplaceable},
		"a StatefulSet's claim":                 {"v1 PersistentVolumeClaim", byTheServer, irreplaceable},
		"the claim of an ephemeral volume":      {"v1 PersistentVolumeClaim", ownedBy("v1", "Pod") + byTheServer, generated},
		"a controller's ServiceAccount":         {"v1 ServiceAccount", "namespace: kube-system, name: job-controller", generated},
		"a person's account in kube-system":     {"v1 ServiceAccount", "namespace: kube-system, name: balancer-controller", authored},
		"that name in another namespace":        {"v1 ServiceAccount", "namespace: shop, name: job-controller", authored},
		"a provisioned volume": {
			"v1 PersistentVolume", "annotations: {pv.kubernetes.io/provisioned-by: a}", Origin{Generated: true, Irreplaceable: true, ProvisionedVolume: true},
		},
		"a Helm record in a ConfigMap": {
			"v1 ConfigMap", "name: sh.helm.release.v1.a.v1, labels: {owner: helm}", Origin{Generated: true, Irreplaceable: true, Confidential: true},
		},
	} {
		apiVersion, kind, _ := strings.Cut(c.kind, " ")
		require.Equal(t, c.want, OriginOf(parse(t, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}}", apiVersion, kind, c.metadata))), why)
	}
}
