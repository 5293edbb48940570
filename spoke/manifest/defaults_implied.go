package manifest

import (
	"encoding/json"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

const rbacGroup = "rbac.authorization.k8s.io"

// binding holds the defaults that RoleBindings and ClusterRoleBindings share.
var binding = slices.Concat(fixed(`"roleRef.apiGroup": "`+rbacGroup+`"`),
	derived("subjects.*.apiGroup", func(subject, _ Fields) (Value, bool) { return rbacGroup, subject["kind"] != "ServiceAccount" }))

// These tables describe a request for devices, and the requests of a ResourceClaim's spec.
var (
	deviceRequest  = fixed(`"allocationMode": "ExactCount", "count": 1, "tolerations.*.operator": "Equal"`)
	deviceRequests = under("devices.requests.*", under("exactly", deviceRequest), under("firstAvailable.*", deviceRequest))
)

// impliedDefaults holds the defaults that Sanitize keeps, because readers expect to see those fields in a manifest. Adapt
// still treats them as defaults, so a hand-written document may leave them out.
var impliedDefaults = map[string]defaultTable{
	rbacGroup + "/v1/RoleBinding":        binding,
	rbacGroup + "/v1/ClusterRoleBinding": binding,
	"networking.k8s.io/v1/NetworkPolicy": derived("spec.policyTypes", func(spec, _ Fields) (Value, bool) {
		if len(Get[List](spec, "egress")) > 0 {
			return List{"Ingress", "Egress"}, true
		}
		return List{"Ingress"}, true
	}),
	"apps/v1/StatefulSet": under("spec", fixed(`"updateStrategy": {}, "volumeClaimTemplates.*.status": {},
		"updateStrategy.rollingUpdate.partition": 0, "updateStrategy.rollingUpdate.maxUnavailable": 1,
		"updateStrategy.rollingUpdate": {}, "updateStrategy.type": "RollingUpdate"`)),
	"autoscaling/v1/HorizontalPodAutoscaler": fixed(`"spec.targetCPUUtilizationPercentage": 80`),
	"autoscaling/v2/HorizontalPodAutoscaler": under("spec", fixed(`
		"metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}}],
		"behavior.scaleUp.stabilizationWindowSeconds": 0, "behavior.scaleUp.selectPolicy": "Max", "behavior.scaleUp": {},
		"behavior.scaleUp.policies": [{"type": "Pods", "value": 4, "periodSeconds": 15},
			{"type": "Percent", "value": 100, "periodSeconds": 15}],
		"behavior.scaleDown.selectPolicy": "Max", "behavior.scaleDown": {},
		"behavior.scaleDown.policies": [{"type": "Percent", "value": 100, "periodSeconds": 15}]`)),
	"v1/LimitRange": under("spec.limits.*", inherited("defaultRequest", "default", "min"), inherited("default", "max")),
	"v1/Pod": under("spec", under("containers.*.resources", inherited("requests", "limits")),
		under("initContainers.*.resources", inherited("requests", "limits"))),
	"batch/v1/Job": fixed(`"spec.podFailurePolicy.rules.*.onPodConditions.*.status": "True"`),

	"discovery.k8s.io/v1/EndpointSlice":        fixed(`"ports.*.name": "", "ports.*.protocol": "TCP"`),
	"resource.k8s.io/v1/ResourceClaim":         under("spec", deviceRequests),
	"resource.k8s.io/v1/ResourceClaimTemplate": under("spec", under("spec", deviceRequests), templateMetadata),

	"admissionregistration.k8s.io/v1/MutatingAdmissionPolicy":        under("spec.matchConstraints", matchResources),
	"admissionregistration.k8s.io/v1/MutatingAdmissionPolicyBinding": under("spec.matchResources", matchResources),
}

// inherited returns a table of one map of resource quantities, in which each resource defaults to its quantity in the
// first of the sibling maps that has the resource. In a LimitRange, that applies only to limits of the type Container.
func inherited(key string, siblings ...string) defaultTable {
	return derived(key, func(parent, _ Fields) (Value, bool) {
		quantities := Fields{}
		for _, sibling := range slices.Backward(siblings) {
			maps.Copy(quantities, Get[Fields](parent, sibling))
		}
		return quantities, parent["type"] == nil || parent["type"] == "Container"
	})
}

// dropAllDefaults removes every default that this package knows, including the defaults that Sanitize keeps.
func dropAllDefaults(object Fields, s *Schema) {
	for _, d := range slices.Concat(builtinDefaults[typeKey(object)], impliedDefaults[typeKey(object)]) {
		d.drop(object)
	}
	s.dropDefaults(object)
}

// asStored returns a document of a built-in kind as the API server would store it, but without defaults. It passes the
// document through the kind's Go type, which gives quantities their canonical spelling and drops empty optional fields. A
// document of any other kind, or one that does not fit its type, is returned unchanged.
func asStored(document Fields) Fields {
	kind := schema.FromAPIVersionAndKind(Get[string](document, "apiVersion"), Get[string](document, "kind"))
	var typed runtime.Object = &apiextensionsv1.CustomResourceDefinition{}
	var err error
	if kind != apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
		typed, err = scheme.Scheme.New(kind)
	}
	if err != nil {
		return document
	}
	if err := utiljson.Unmarshal([]byte(compactJSON(document)), typed); err != nil {
		return document
	}
	text, err := json.Marshal(typed)
	if err != nil {
		return document
	}
	object, err := Decode(text)
	if err != nil {
		return document
	}
	// In a pod spec, the server copies the deprecated serviceAccount to serviceAccountName.
	for _, path := range [][]string{{"spec"}, {"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}} {
		if spec := Get[Fields](object, path...); spec["serviceAccount"] != nil && spec["serviceAccountName"] == nil {
			spec["serviceAccountName"] = spec["serviceAccount"]
		}
	}
	return object
}
