---
apiVersion: tideway.dev/v1alpha1
kind: WatchRule
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:rules":{},"f:targetRef":{".":{},"f:name":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"GitTargetReady\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"ResourcesResolved\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"SourceNamespaceAuthorized\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"StreamsRunning\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:streams":{".":{},"f:blocked":{},"f:ready":{},"f:replaying":{},"f:summary":{},"f:total":{}}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"WatchRule","metadata":{"annotations":{},"name":"east","namespace":"shop"},"spec":{"rules":[{"resources":["configmaps","secrets","deployments","gitrepositories"]}],"targetRef":{"name":"east"}}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:41Z"
  generation: 1
  name: east
  namespace: shop
  uid: bfe4895a-ff32-44ce-9d5a-344e548fbbda
spec:
  rules:
  - resources:
    - configmaps
    - secrets
    - deployments
    - gitrepositories
  targetRef:
    name: east
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: watches its own namespace shop
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: 'GitTarget east: mirroring cluster east into east on branch main'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: GitTargetReady
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: the cluster serves every resource
    observedGeneration: 1
    reason: Resolved
    status: "True"
    type: ResourcesResolved
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: watches its own namespace shop
    observedGeneration: 1
    reason: LegacySourceNamespace
    status: "True"
    type: SourceNamespaceAuthorized
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: watching 4 types
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: StreamsRunning
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
  streams:
    blocked: 0
    ready: 4
    replaying: 0
    summary: 4/4
    total: 4
---
apiVersion: tideway.dev/v1alpha1
kind: WatchRule
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/fleet-target":{}}},"f:spec":{".":{},"f:rules":{},"f:targetRef":{".":{},"f:name":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"GitTargetReady\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"ResourcesResolved\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"SourceNamespaceAuthorized\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"StreamsRunning\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:streams":{".":{},"f:blocked":{},"f:ready":{},"f:replaying":{},"f:summary":{},"f:total":{}}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:41Z"
  generation: 1
  labels:
    tideway.dev/fleet-target: staging
  name: staging-edge
  namespace: shop
  uid: 97edddfb-ca8e-4406-a04c-980396aefa20
spec:
  rules:
  - resources:
    - configmaps
    sourceNamespace: '*'
  targetRef:
    name: staging-edge
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: watches shop
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: 'GitTarget staging-edge: mirroring cluster edge into edge on branch main'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: GitTargetReady
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: the cluster serves every resource
    observedGeneration: 1
    reason: Resolved
    status: "True"
    type: ResourcesResolved
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: watches shop
    observedGeneration: 1
    reason: SourceNamespaceAllowed
    status: "True"
    type: SourceNamespaceAuthorized
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: watching 1 type
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: StreamsRunning
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
  streams:
    blocked: 0
    ready: 1
    replaying: 0
    summary: 1/1
    total: 1
