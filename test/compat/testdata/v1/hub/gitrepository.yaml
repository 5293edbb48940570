---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  managedFields:
  - {"manager":"tideway-wavefront","operation":"Apply","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:38Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:tideway.dev/pinned-at":{},"f:tideway.dev/previous-commit":{},"f:tideway.dev/wavefront":{}}},"f:spec":{"f:ref":{"f:commit":{}}}}}
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:58:52Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}},"f:labels":{".":{},"f:tideway.dev/pinned":{}}},"f:spec":{".":{},"f:interval":{},"f:ref":{".":{},"f:branch":{}},"f:secretRef":{".":{},"f:name":{}},"f:timeout":{},"f:url":{}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:58:52Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:39Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:artifact":{".":{},"f:digest":{},"f:lastUpdateTime":{},"f:path":{},"f:revision":{},"f:size":{},"f:url":{}},"f:conditions":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"source.toolkit.fluxcd.io/v1","kind":"GitRepository","metadata":{"annotations":{},"labels":{"tideway.dev/pinned":"true"},"name":"apps","namespace":"shop"},"spec":{"interval":"1h","ref":{"branch":"main"},"secretRef":{"name":"git"},"url":"http://sources.test/fleet.git"}}
    tideway.dev/pinned-at: "2026-12-30T07:59:38.958247Z"
    tideway.dev/previous-commit: 95956bbf5810eae3c370c33a7fb87a13da78d69a
    tideway.dev/wavefront: apps
  creationTimestamp: "2026-12-30T07:58:52Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 4
  labels:
    tideway.dev/pinned: "true"
  name: apps
  namespace: shop
  uid: 01b462ef-3a89-4c12-b64e-94e566e03e38
spec:
  interval: 1h
  ref:
    branch: main
    commit: 64213fbeae3bc6b635bca5f9d6c510e39085d155
  secretRef:
    name: git
  timeout: 60s
  url: http://sources.test/fleet.git
status:
  artifact:
    digest: sha256:7ca4f46e0173946972a65c7ea52281b5f84675b1fc913a1be27bca6ef591bff5
    lastUpdateTime: "2026-12-30T07:59:39Z"
    path: gitrepository/shop/apps/64213fbeae3bc6b635bca5f9d6c510e39085d155.tar.gz
    revision: main@sha1:64213fbeae3bc6b635bca5f9d6c510e39085d155
    size: 1100
    url: ${ARTIFACTS}/gitrepository/shop/apps/64213fbeae3bc6b635bca5f9d6c510e39085d155.tar.gz
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:39Z"
    message: stored artifact for revision 'main@sha1:64213fbeae3bc6b635bca5f9d6c510e39085d155'
    observedGeneration: 4
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:39Z"
    message: stored artifact for revision 'main@sha1:64213fbeae3bc6b635bca5f9d6c510e39085d155'
    observedGeneration: 4
    reason: Succeeded
    status: "True"
    type: ArtifactInStorage
  observedGeneration: 4
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:interval":{},"f:ref":{".":{},"f:tag":{}},"f:secretRef":{".":{},"f:name":{}},"f:timeout":{},"f:url":{}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:21Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:artifact":{".":{},"f:digest":{},"f:lastUpdateTime":{},"f:path":{},"f:revision":{},"f:size":{},"f:url":{}},"f:conditions":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"source.toolkit.fluxcd.io/v1","kind":"GitRepository","metadata":{"annotations":{},"name":"releases","namespace":"shop"},"spec":{"interval":"1h","ref":{"tag":"v1"},"secretRef":{"name":"git"},"url":"http://sources.test/fleet.git"}}
  creationTimestamp: "2026-12-30T07:59:19Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 1
  name: releases
  namespace: shop
  uid: d9a3aadb-22f6-49a1-8035-5c307691f5a6
spec:
  interval: 1h
  ref:
    tag: v1
  secretRef:
    name: git
  timeout: 60s
  url: http://sources.test/fleet.git
status:
  artifact:
    digest: sha256:f1966d6fc027b5c03248691dd10c10bf508490a3bbcb1ddd825116813ea7fc1e
    lastUpdateTime: "2026-12-30T07:59:21Z"
    path: gitrepository/shop/releases/d446592d3401a13503a8d591770dbc62da90c355.tar.gz
    revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
    size: 1046
    url: ${ARTIFACTS}/gitrepository/shop/releases/d446592d3401a13503a8d591770dbc62da90c355.tar.gz
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:21Z"
    message: stored artifact for revision 'v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:21Z"
    message: stored artifact for revision 'v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: ArtifactInStorage
  observedGeneration: 1
