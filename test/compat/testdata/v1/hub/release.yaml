---
apiVersion: tideway.dev/v1alpha1
kind: Release
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:clusterProviderRef":{".":{},"f:name":{}},"f:deletionPolicy":{},"f:driftPolicy":{},"f:interval":{},"f:path":{},"f:prune":{},"f:serviceAccountName":{},"f:sourceRef":{".":{},"f:kind":{},"f:name":{}},"f:timeout":{},"f:wait":{}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:21Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:children":{},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:contents":{},"f:history":{},"f:lastAppliedDigest":{},"f:lastAppliedVersion":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"Release","metadata":{"annotations":{},"name":"declarations","namespace":"shop"},"spec":{"clusterProviderRef":{"name":"east"},"path":"declarations","serviceAccountName":"deployer","sourceRef":{"kind":"GitRepository","name":"releases"}}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:19Z"
  finalizers:
  - tideway.dev/delivery
  generation: 1
  name: declarations
  namespace: shop
  uid: 71e837fe-b634-4878-8ecb-8d6a3904f757
spec:
  clusterProviderRef:
    name: east
  deletionPolicy: Delete
  driftPolicy: Warn
  interval: 5m
  path: declarations
  prune: true
  serviceAccountName: deployer
  sourceRef:
    kind: GitRepository
    name: releases
  timeout: 5m
  wait: true
status:
  children:
  - ModuleRelease/declared
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:22Z"
    message: 1 declared release ready
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  contents: Declarations
  history:
  - digest: sha256:f1966d6fc027b5c03248691dd10c10bf508490a3bbcb1ddd825116813ea7fc1e
    reason: Succeeded
    time: "2026-12-30T07:59:21Z"
    version: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  lastAppliedDigest: sha256:f1966d6fc027b5c03248691dd10c10bf508490a3bbcb1ddd825116813ea7fc1e
  lastAppliedVersion: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
---
apiVersion: tideway.dev/v1alpha1
kind: Release
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:clusterProviderRef":{".":{},"f:name":{}},"f:deletionPolicy":{},"f:driftPolicy":{},"f:interval":{},"f:path":{},"f:prune":{},"f:serviceAccountName":{},"f:sourceRef":{".":{},"f:kind":{},"f:name":{}},"f:timeout":{},"f:wait":{}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:21Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:55Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Drifted\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:contents":{},"f:history":{},"f:inventory":{".":{},"f:configMap":{},"f:count":{},"f:objects":{}},"f:lastAppliedDigest":{},"f:lastAppliedVersion":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"Release","metadata":{"annotations":{},"name":"kiosk","namespace":"shop"},"spec":{"clusterProviderRef":{"name":"east"},"path":"module","serviceAccountName":"deployer","sourceRef":{"kind":"GitRepository","name":"releases"}}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:19Z"
  finalizers:
  - tideway.dev/delivery
  generation: 1
  name: kiosk
  namespace: shop
  uid: fa4cd0fe-f3a3-4bbd-9877-ff9964dac640
spec:
  clusterProviderRef:
    name: east
  deletionPolicy: Delete
  driftPolicy: Warn
  interval: 5m
  path: module
  prune: true
  serviceAccountName: deployer
  sourceRef:
    kind: GitRepository
    name: releases
  timeout: 5m
  wait: true
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:22Z"
    message: applied v1@sha1:d446592d3401a13503a8d591770dbc62da90c355, with 2 objects
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:22Z"
    message: the objects match the release
    observedGeneration: 1
    reason: NoDrift
    status: "False"
    type: Drifted
  contents: Module
  history:
  - digest: sha256:f1966d6fc027b5c03248691dd10c10bf508490a3bbcb1ddd825116813ea7fc1e
    fingerprint: 16d537edd993fb36ec2aee9c02581cf4
    reason: Succeeded
    time: "2026-12-30T07:59:22Z"
    version: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  inventory:
    configMap: tideway-release-shop-kiosk-a6bb6612d863
    count: 2
    objects:
    - ConfigMap/shop/kiosk
    - ConfigMap/shop/kiosk-legacy
  lastAppliedDigest: sha256:f1966d6fc027b5c03248691dd10c10bf508490a3bbcb1ddd825116813ea7fc1e
  lastAppliedVersion: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
