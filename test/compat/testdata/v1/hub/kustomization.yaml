---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  managedFields:
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:58:52Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:58:52Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}},"f:labels":{".":{},"f:rollout":{}}},"f:spec":{".":{},"f:force":{},"f:interval":{},"f:path":{},"f:prune":{},"f:sourceRef":{".":{},"f:kind":{},"f:name":{}},"f:targetNamespace":{}}}}
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:40Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:history":{},"f:inventory":{".":{},"f:entries":{}},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"kustomize.toolkit.fluxcd.io/v1","kind":"Kustomization","metadata":{"annotations":{},"labels":{"rollout":"true"},"name":"apps","namespace":"shop"},"spec":{"interval":"1h","path":"apps","prune":true,"sourceRef":{"kind":"GitRepository","name":"apps"},"targetNamespace":"shop"}}
  creationTimestamp: "2026-12-30T07:58:52Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 1
  labels:
    rollout: "true"
  name: apps
  namespace: shop
  uid: c9ec86c9-cde4-430d-9547-8afbd2884a83
spec:
  force: false
  interval: 1h
  path: apps
  prune: true
  sourceRef:
    kind: GitRepository
    name: apps
  targetNamespace: shop
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:39Z"
    message: 'Applied revision: main@sha1:64213fbeae3bc6b635bca5f9d6c510e39085d155'
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  history:
  - digest: sha256:4e9fcd00ff05ae37b970144c936361e37214eb60b3c413fa2173bda6c298147e
    firstReconciled: "2026-12-30T07:59:39Z"
    lastReconciled: "2026-12-30T07:59:39Z"
    lastReconciledDuration: 601.656968ms
    lastReconciledStatus: ReconciliationSucceeded
    metadata:
      revision: main@sha1:64213fbeae3bc6b635bca5f9d6c510e39085d155
    totalReconciliations: 1
  - digest: sha256:93d761b45961fbce416f6d9209d2bdebe5c803cf9b214b850c13f4a745ab80d0
    firstReconciled: "2026-12-30T07:59:34Z"
    lastReconciled: "2026-12-30T07:59:34Z"
    lastReconciledDuration: 344.931971ms
    lastReconciledStatus: ReconciliationSucceeded
    metadata:
      revision: main@sha1:95956bbf5810eae3c370c33a7fb87a13da78d69a
    totalReconciliations: 1
  - digest: sha256:491a84cca6ef501ed8cb1ba08b0f5e35a5cd4f1bf58b235d226446bb05dd4fde
    firstReconciled: "2026-12-30T07:58:54Z"
    lastReconciled: "2026-12-30T07:58:54Z"
    lastReconciledDuration: 454.515743ms
    lastReconciledStatus: ReconciliationSucceeded
    metadata:
      revision: main@sha1:420d69bd2ea2f933211d0b2a5751976517b3d1f5
    totalReconciliations: 1
  inventory:
    entries:
    - id: shop_apps__ConfigMap
      v: v1
  lastAppliedRevision: main@sha1:64213fbeae3bc6b635bca5f9d6c510e39085d155
  lastAttemptedRevision: main@sha1:64213fbeae3bc6b635bca5f9d6c510e39085d155
  observedGeneration: 1
