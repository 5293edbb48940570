---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-addons-0466e6f23eac","operation":"Apply","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/release":{}},"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:spec":{"f:interval":{},"f:ref":{"f:tag":{}},"f:secretRef":{"f:name":{}},"f:url":{}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:25Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:artifact":{".":{},"f:digest":{},"f:lastUpdateTime":{},"f:path":{},"f:revision":{},"f:size":{},"f:url":{}},"f:conditions":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    tideway.dev/applied: 0c6d2863eea0b76b
    tideway.dev/release: Blueprint/shop/addons
  creationTimestamp: "2026-12-30T07:59:23Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 1
  labels:
    tideway.dev/blueprint: addons
    tideway.dev/blueprint-namespace: shop
  name: addons
  namespace: shop
  uid: 1db1c8d8-0dbd-48c7-919c-03961cb81629
spec:
  interval: 1h0m0s
  ref:
    tag: v1
  secretRef:
    name: addons-credentials
  timeout: 60s
  url: http://sources.test/fleet.git
status:
  artifact:
    digest: sha256:f1966d6fc027b5c03248691dd10c10bf508490a3bbcb1ddd825116813ea7fc1e
    lastUpdateTime: "2026-12-30T07:59:25Z"
    path: gitrepository/shop/addons/d446592d3401a13503a8d591770dbc62da90c355.tar.gz
    revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
    size: 1046
    url: ${ARTIFACTS}/gitrepository/shop/addons/d446592d3401a13503a8d591770dbc62da90c355.tar.gz
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:25Z"
    message: stored artifact for revision 'v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:25Z"
    message: stored artifact for revision 'v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: ArtifactInStorage
  observedGeneration: 1
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  managedFields:
  - {"manager":"tideway-wavefront","operation":"Apply","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:35Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:tideway.dev/pinned-at":{},"f:tideway.dev/previous-commit":{},"f:tideway.dev/wavefront":{}}},"f:spec":{"f:ref":{"f:commit":{}}}}}
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}},"f:labels":{".":{},"f:tideway.dev/pinned":{}}},"f:spec":{".":{},"f:interval":{},"f:ref":{".":{},"f:branch":{}},"f:secretRef":{".":{},"f:name":{}},"f:timeout":{},"f:url":{}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:36Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:artifact":{".":{},"f:digest":{},"f:lastUpdateTime":{},"f:path":{},"f:revision":{},"f:size":{},"f:url":{}},"f:conditions":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"source.toolkit.fluxcd.io/v1","kind":"GitRepository","metadata":{"annotations":{},"labels":{"tideway.dev/pinned":"true"},"name":"apps","namespace":"shop"},"spec":{"interval":"1h","ref":{"branch":"main"},"secretRef":{"name":"git"},"url":"http://sources.test/fleet.git"}}
    tideway.dev/pinned-at: "2026-12-30T07:59:35.828680Z"
    tideway.dev/previous-commit: 420d69bd2ea2f933211d0b2a5751976517b3d1f5
    tideway.dev/wavefront: apps
  creationTimestamp: "2026-12-30T07:59:00Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 3
  labels:
    tideway.dev/pinned: "true"
  name: apps
  namespace: shop
  uid: 4921a84d-bd22-4c03-a2e2-b9d39a41807d
spec:
  interval: 1h
  ref:
    branch: main
    commit: 95956bbf5810eae3c370c33a7fb87a13da78d69a
  secretRef:
    name: git
  timeout: 60s
  url: http://sources.test/fleet.git
status:
  artifact:
    digest: sha256:66a33ea01429b62819e003ea2d9c07cae9c0f775c2401bd8a209845f534e0c1b
    lastUpdateTime: "2026-12-30T07:59:36Z"
    path: gitrepository/shop/apps/95956bbf5810eae3c370c33a7fb87a13da78d69a.tar.gz
    revision: main@sha1:95956bbf5810eae3c370c33a7fb87a13da78d69a
    size: 1100
    url: ${ARTIFACTS}/gitrepository/shop/apps/95956bbf5810eae3c370c33a7fb87a13da78d69a.tar.gz
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:36Z"
    message: stored artifact for revision 'main@sha1:95956bbf5810eae3c370c33a7fb87a13da78d69a'
    observedGeneration: 3
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:36Z"
    message: stored artifact for revision 'main@sha1:95956bbf5810eae3c370c33a7fb87a13da78d69a'
    observedGeneration: 3
    reason: Succeeded
    status: "True"
    type: ArtifactInStorage
  observedGeneration: 3
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-platform-e2384609c460","operation":"Apply","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/release":{}},"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:spec":{"f:interval":{},"f:ref":{"f:tag":{}},"f:secretRef":{"f:name":{}},"f:url":{}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"source-controller","operation":"Update","apiVersion":"source.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:25Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:artifact":{".":{},"f:digest":{},"f:lastUpdateTime":{},"f:path":{},"f:revision":{},"f:size":{},"f:url":{}},"f:conditions":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    tideway.dev/applied: a8657bb8e0ec3271
    tideway.dev/release: Blueprint/shop/platform
  creationTimestamp: "2026-12-30T07:59:24Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 1
  labels:
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: platform
  namespace: shop
  uid: 9a2438ed-705f-4cf0-b4f5-3dfabf7a54be
spec:
  interval: 1h0m0s
  ref:
    tag: v1
  secretRef:
    name: platform-credentials
  timeout: 60s
  url: http://sources.test/fleet.git
status:
  artifact:
    digest: sha256:f1966d6fc027b5c03248691dd10c10bf508490a3bbcb1ddd825116813ea7fc1e
    lastUpdateTime: "2026-12-30T07:59:25Z"
    path: gitrepository/shop/platform/d446592d3401a13503a8d591770dbc62da90c355.tar.gz
    revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
    size: 1046
    url: ${ARTIFACTS}/gitrepository/shop/platform/d446592d3401a13503a8d591770dbc62da90c355.tar.gz
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:25Z"
    message: stored artifact for revision 'v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:25Z"
    message: stored artifact for revision 'v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: ArtifactInStorage
  observedGeneration: 1
