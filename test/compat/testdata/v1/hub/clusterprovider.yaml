---
apiVersion: tideway.dev/v1alpha1
kind: ClusterProvider
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:04Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:env":{},"f:region":{}}},"f:spec":{".":{},"f:attribution":{".":{},"f:enabled":{}},"f:burst":{},"f:delivery":{".":{},"f:allowWavefront":{},"f:allowedNamespaces":{".":{},"f:names":{".":{},"v:\"shop\"":{}}}},"f:kubeConfig":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:qps":{}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:clusterID":{},"f:conditions":{".":{},"k:{\"type\":\"Approved\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Attributing\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"PolicyValid\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Reachable\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Registered\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Validated\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:credentialExpiresAt":{},"f:kubernetesVersion":{},"f:lastHandledReconcileAt":{},"f:nodes":{".":{},"f:ready":{},"f:total":{}},"f:observedGeneration":{},"f:policies":{},"f:policyCount":{},"f:shard":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:03Z"
  generation: 2
  labels:
    env: prod
    region: eu
  name: east
  uid: 1ce25017-cffe-4472-a218-2dfc9040c604
spec:
  attribution:
    enabled: true
  burst: 100
  delivery:
    allowWavefront: true
    allowedNamespaces:
      names:
      - shop
  kubeConfig:
    secretRef:
      name: kubeconfig-east
  qps: 50
status:
  clusterID: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:03Z"
    message: connected to Kubernetes v1.36.3
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:03Z"
    message: the cluster may be dialled
    observedGeneration: 2
    reason: Approved
    status: "True"
    type: Approved
  - lastTransitionTime: "2026-12-30T07:59:04Z"
    message: audit events arrive on route east
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: Attributing
  - lastTransitionTime: "2026-12-30T07:59:03Z"
    message: every selector parses
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: PolicyValid
  - lastTransitionTime: "2026-12-30T07:59:03Z"
    message: the API server answers
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: Reachable
  - lastTransitionTime: "2026-12-30T07:59:03Z"
    message: the cluster has answered
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: Registered
  - lastTransitionTime: "2026-12-30T07:59:03Z"
    message: the kubeconfig is safe to use
    observedGeneration: 2
    reason: Validated
    status: "True"
    type: Validated
  credentialExpiresAt: "2027-01-29T07:59:03Z"
  kubernetesVersion: v1.36.3
  lastHandledReconcileAt: before-the-upgrade
  nodes:
    ready: 0
    total: 0
  observedGeneration: 2
  policies:
  - shop
  policyCount: 1
  shard: default
---
apiVersion: tideway.dev/v1alpha1
kind: ClusterProvider
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:04Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:env":{}}},"f:spec":{".":{},"f:agent":{},"f:approval":{},"f:burst":{},"f:delivery":{".":{},"f:allowWavefront":{}},"f:qps":{}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:clusterID":{},"f:conditions":{".":{},"k:{\"type\":\"Approved\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"PolicyValid\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Reachable\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Registered\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Validated\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:credentialExpiresAt":{},"f:kubernetesVersion":{},"f:lastHandledReconcileAt":{},"f:nodes":{".":{},"f:ready":{},"f:total":{}},"f:observedGeneration":{},"f:policies":{},"f:policyCount":{},"f:shard":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:04Z"
  generation: 1
  labels:
    env: staging
  name: edge
  uid: 200c5cf0-3a7d-40b3-9e0f-19c8525e807e
spec:
  agent: {}
  approval: Approved
  burst: 100
  delivery:
    allowWavefront: true
  qps: 50
status:
  clusterID: ed189cb5-ae21-41b1-b9d5-164fef58b8bb
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:07Z"
    message: connected to Kubernetes v1.36.3
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:04Z"
    message: the cluster may be dialled
    observedGeneration: 1
    reason: Approved
    status: "True"
    type: Approved
  - lastTransitionTime: "2026-12-30T07:59:04Z"
    message: every selector parses
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: PolicyValid
  - lastTransitionTime: "2026-12-30T07:59:07Z"
    message: the API server answers
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Reachable
  - lastTransitionTime: "2026-12-30T07:59:07Z"
    message: the cluster has answered
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Registered
  - lastTransitionTime: "2026-12-30T07:59:04Z"
    message: the cluster dials in through its agent
    observedGeneration: 1
    reason: Validated
    status: "True"
    type: Validated
  credentialExpiresAt: "2027-03-30T07:59:06Z"
  kubernetesVersion: v1.36.3
  lastHandledReconcileAt: before-the-upgrade
  nodes:
    ready: 0
    total: 0
  observedGeneration: 1
  policies:
  - shop
  policyCount: 1
  shard: default
---
apiVersion: tideway.dev/v1alpha1
kind: ClusterProvider
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:18Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:tideway.dev/discovered-labels":{}},"f:labels":{".":{},"f:region":{},"f:tideway.dev/discovered-by":{}}},"f:spec":{".":{},"f:approval":{},"f:burst":{},"f:kubeConfig":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:qps":{}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Approved\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"PolicyValid\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Reachable\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Registered\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Stalled\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Validated\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:policies":{},"f:policyCount":{},"f:shard":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
    tideway.dev/discovered-labels: region,tideway.dev/discovered-by
  creationTimestamp: "2026-12-30T07:59:18Z"
  generation: 1
  labels:
    region: ap
    tideway.dev/discovered-by: cluster-api
  name: found.shop
  uid: 249ccf58-772c-42d1-aea4-426f4df78a11
spec:
  approval: Pending
  burst: 100
  kubeConfig:
    secretRef:
      name: cluster-api-found.shop
  qps: 50
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:18Z"
    message: 'waiting for approval: run tideway approve found.shop, or set spec.approval
      to Approved, to connect'
    observedGeneration: 1
    reason: ApprovalPending
    status: "True"
    type: Stalled
  - lastTransitionTime: "2026-12-30T07:59:18Z"
    message: 'waiting for approval: run tideway approve found.shop, or set spec.approval
      to Approved, to connect'
    observedGeneration: 1
    reason: ApprovalPending
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:18Z"
    message: 'waiting for approval: run tideway approve found.shop, or set spec.approval
      to Approved, to connect'
    observedGeneration: 1
    reason: ApprovalPending
    status: "False"
    type: Approved
  - lastTransitionTime: "2026-12-30T07:59:18Z"
    message: every selector parses
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: PolicyValid
  - lastTransitionTime: "2026-12-30T07:59:18Z"
    message: only a cluster that is valid, approved and not suspended is dialled
    observedGeneration: 1
    reason: NotConnected
    status: Unknown
    type: Reachable
  - lastTransitionTime: "2026-12-30T07:59:18Z"
    message: only a cluster that is valid, approved and not suspended is dialled
    observedGeneration: 1
    reason: RegistrationFailed
    status: "False"
    type: Registered
  - lastTransitionTime: "2026-12-30T07:59:18Z"
    message: the kubeconfig is safe to use
    observedGeneration: 1
    reason: Validated
    status: "True"
    type: Validated
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
  policies:
  - shop
  policyCount: 1
  shard: default
