---
apiVersion: tideway.dev/v1alpha1
kind: Wavefront
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:30Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:deletionPolicy":{},"f:kustomizationSelector":{},"f:mode":{},"f:poll":{".":{},"f:credentials":{".":{},"k:{\"urlPrefix\":\"http://sources.test/fleet.git\"}":{".":{},"f:secretRef":{".":{},"f:name":{}},"f:urlPrefix":{}}},"f:interval":{},"f:perHostConcurrency":{}},"f:waves":{".":{},"k:{\"name\":\"prod\"}":{".":{},"f:clusterSelector":{},"f:name":{},"f:requireApproval":{}},"k:{\"name\":\"staging\"}":{".":{},"f:clusterSelector":{},"f:name":{}}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:31Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}},"f:spec":{"f:waves":{"k:{\"name\":\"staging\"}":{"f:soak":{}}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"GraphValid\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Reconciling\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:counts":{".":{},"f:blocked":{},"f:clusters":{},"f:gates":{},"f:held":{},"f:nodes":{},"f:pending":{},"f:pinned":{},"f:shadowAdmitted":{},"f:unassigned":{},"f:unreachable":{}},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:phase":{},"f:pinned":{},"f:refs":{},"f:waves":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"Wavefront","metadata":{"annotations":{},"name":"apps"},"spec":{"kustomizationSelector":{"matchLabels":{"rollout":"true"}},"mode":"Enforce","poll":{"credentials":[{"secretRef":{"name":"git"},"urlPrefix":"http://sources.test/fleet.git"}],"interval":"1s"},"waves":[{"clusterSelector":{"matchLabels":{"env":"staging"}},"name":"staging"},{"clusterSelector":{"matchLabels":{"env":"prod"}},"name":"prod","requireApproval":true}]}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:30Z"
  finalizers:
  - tideway.dev/delivery
  generation: 2
  name: apps
  uid: 184ce50d-944b-4d23-8720-7398efe09ae2
spec:
  deletionPolicy: Unpin
  kustomizationSelector:
    matchLabels:
      rollout: "true"
  mode: Enforce
  poll:
    credentials:
    - secretRef:
        name: git
      urlPrefix: http://sources.test/fleet.git
    interval: 1s
    perHostConcurrency: 4
  waves:
  - clusterSelector:
      matchLabels:
        env: staging
    name: staging
    soak: 24h
  - clusterSelector:
      matchLabels:
        env: prod
    name: prod
    requireApproval: true
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:38Z"
    message: commits are on their way through 2 clusters
    observedGeneration: 2
    reason: Progressing
    status: "True"
    type: Reconciling
  - lastTransitionTime: "2026-12-30T07:59:38Z"
    message: commits are on their way through 2 clusters
    observedGeneration: 2
    reason: Progressing
    status: Unknown
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:31Z"
    message: no graph has a cycle, or a source that another Wavefront claims
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: GraphValid
  counts:
    blocked: 0
    clusters: 2
    gates: 0
    held: 0
    nodes: 2
    pending: 0
    pinned: 2
    shadowAdmitted: 0
    unassigned: 0
    unreachable: 0
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 2
  phase: Advancing
  pinned:
  - cluster: east
    commit: 95956bbf5810eae3c370c33a7fb87a13da78d69a
    previous: 420d69bd2ea2f933211d0b2a5751976517b3d1f5
    source: shop/apps
    state: Settled
  - cluster: edge
    commit: 64213fbeae3bc6b635bca5f9d6c510e39085d155
    previous: 95956bbf5810eae3c370c33a7fb87a13da78d69a
    source: shop/apps
    state: Settled
  refs:
  - commits:
    - commit: 420d69bd2ea2f933211d0b2a5751976517b3d1f5
      firstSeen: "2026-12-30T07:59:31.261382Z"
    - commit: 95956bbf5810eae3c370c33a7fb87a13da78d69a
      firstSeen: "2026-12-30T07:59:33.450586Z"
    - commit: 64213fbeae3bc6b635bca5f9d6c510e39085d155
      firstSeen: "2026-12-30T07:59:38.922060Z"
    ref: refs/heads/main
    tip: 64213fbeae3bc6b635bca5f9d6c510e39085d155
    url: http://sources.test/fleet.git
    waves:
    - commit: 64213fbeae3bc6b635bca5f9d6c510e39085d155
      name: staging
      passed:
      - 420d69bd2ea2f933211d0b2a5751976517b3d1f5
      - 95956bbf5810eae3c370c33a7fb87a13da78d69a
      running:
      - clusters:
        - edge
        commit: 64213fbeae3bc6b635bca5f9d6c510e39085d155
        count: 1
      soakingSince: "2026-12-30T07:59:40.606142Z"
    - commit: 95956bbf5810eae3c370c33a7fb87a13da78d69a
      name: prod
      passed:
      - 420d69bd2ea2f933211d0b2a5751976517b3d1f5
      - 95956bbf5810eae3c370c33a7fb87a13da78d69a
      running:
      - clusters:
        - east
        commit: 95956bbf5810eae3c370c33a7fb87a13da78d69a
        count: 1
      soakingSince: "2026-12-30T07:59:37.500497Z"
  waves:
  - clusters: 1
    inMotion: 0
    name: staging
    unhealthy: 0
    unreachable: 0
  - clusters: 1
    inMotion: 0
    name: prod
    unhealthy: 0
    unreachable: 0
