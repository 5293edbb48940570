# These rules are younger than the objects that they would refuse.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nothing-forbidden}
spec:
  matchConstraints:
    resourceRules: [{operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  validations: [{expression: "!has(object.data) || !('forbidden' in object.data)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nothing-forbidden}
spec: {policyName: nothing-forbidden, validationActions: [Deny]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: shop, name: one-deployment}
spec: {hard: {count/deployments.apps: "1", persistentvolumeclaims: "1"}}
