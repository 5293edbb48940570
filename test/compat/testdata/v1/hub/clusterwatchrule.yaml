---
apiVersion: tideway.dev/v1alpha1
kind: ClusterWatchRule
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/fleet-target":{}}},"f:spec":{".":{},"f:rules":{},"f:targetRef":{".":{},"f:name":{},"f:namespace":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"GitTargetReady\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"ResourcesResolved\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"StreamsRunning\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:streams":{".":{},"f:blocked":{},"f:ready":{},"f:replaying":{},"f:summary":{},"f:total":{}}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:41Z"
  generation: 1
  labels:
    tideway.dev/fleet-target: staging
  name: shop.staging-edge
  uid: 2620703b-64cb-4f7e-98fb-aa006c87982c
spec:
  rules:
  - resources:
    - storageclasses
  targetRef:
    name: staging-edge
    namespace: shop
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: watches cluster-scoped types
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
