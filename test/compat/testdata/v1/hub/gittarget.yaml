---
apiVersion: tideway.dev/v1alpha1
kind: GitTarget
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:branch":{},"f:clusterProviderRef":{".":{},"f:name":{}},"f:encryption":{".":{},"f:age":{".":{},"f:enabled":{},"f:recipients":{".":{},"f:generateWhenMissing":{}}},"f:provider":{},"f:secretRef":{".":{},"f:name":{}}},"f:gitEdits":{},"f:path":{},"f:providerRef":{".":{},"f:name":{}},"f:prune":{".":{},"f:mode":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"ClusterProviderReady\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Complete\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"EncryptionConfigured\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"GitPathAccepted\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"GitProviderReady\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Pushed\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"RenderMatchesLive\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"SourceClusterReachable\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"StreamsRunning\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Validated\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastCommit":{},"f:lastDelay":{},"f:lastHandledReconcileAt":{},"f:lastPushTime":{},"f:objects":{},"f:observedGeneration":{},"f:pending":{},"f:retention":{".":{},"f:mode":{},"f:observedTime":{},"f:retainedDocuments":{}},"f:streams":{".":{},"f:blocked":{},"f:ready":{},"f:replaying":{},"f:summary":{},"f:total":{}}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"GitTarget","metadata":{"annotations":{},"name":"east","namespace":"shop"},"spec":{"branch":"main","clusterProviderRef":{"name":"east"},"encryption":{"age":{"recipients":{"generateWhenMissing":true}},"provider":"sops","secretRef":{"name":"age"}},"path":"east","providerRef":{"name":"mirror"}}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:41Z"
  generation: 1
  name: east
  namespace: shop
  uid: 1102c44a-b353-4795-8527-84a56ca6349e
spec:
  branch: main
  clusterProviderRef:
    name: east
  encryption:
    age:
      enabled: true
      recipients:
        generateWhenMissing: true
    provider: sops
    secretRef:
      name: age
  gitEdits: Keep
  path: east
  providerRef:
    name: mirror
  prune:
    mode: OnEvent
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: mirroring cluster east into east on branch main
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: 'ClusterProvider east: connected to Kubernetes v1.36.3'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: ClusterProviderReady
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: everything selected is in Git
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Complete
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: encrypting for age1w6zpmf37kcde2wwka6pg5vexsf5jul860dv0e4ltl4qg5nhv8v0q06ejaz
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: EncryptionConfigured
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: path east can be written
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: GitPathAccepted
  - lastTransitionTime: "2026-12-30T07:59:56Z"
    message: 'GitProvider mirror: can push to http://mirror.test/fleet.git'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: GitProviderReady
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: the host has accepted every commit
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Pushed
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: every edit renders as the cluster has it
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: RenderMatchesLive
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: 'ClusterProvider east: the API server answers'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: SourceClusterReachable
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: watching 4 types
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: StreamsRunning
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: the target may use its cluster, its branch and its path
    observedGeneration: 1
    reason: Validated
    status: "True"
    type: Validated
  diverged: 0
  lastCommit: fd2454d65d018ce0638528d17d2ba0554b056ea5
  lastDelay: 497ms
  lastHandledReconcileAt: before-the-upgrade
  lastPushTime: "2026-12-30T07:59:44Z"
  objects: 25
  observedGeneration: 1
  pending: 0
  retention:
    mode: OnEvent
    observedTime: "2026-12-30T07:59:42Z"
    retainedDocuments: 0
  skipped: 0
  streams:
    blocked: 0
    ready: 4
    replaying: 0
    summary: 4/4
    total: 4
---
apiVersion: tideway.dev/v1alpha1
kind: GitTarget
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:reconcile.fluxcd.io/requestedAt":{}},"f:labels":{".":{},"f:tideway.dev/fleet-target":{}}},"f:spec":{".":{},"f:allowedSourceNamespaces":{".":{},"f:selector":{}},"f:branch":{},"f:clusterProviderRef":{".":{},"f:name":{}},"f:gitEdits":{},"f:includeNamespaces":{},"f:path":{},"f:providerRef":{".":{},"f:name":{}},"f:prune":{".":{},"f:mode":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"ClusterProviderReady\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Complete\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"EncryptionConfigured\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"GitPathAccepted\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"GitProviderReady\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Pushed\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"RenderMatchesLive\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"SourceClusterReachable\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"StreamsRunning\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Validated\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastCommit":{},"f:lastDelay":{},"f:lastHandledReconcileAt":{},"f:lastPushTime":{},"f:objects":{},"f:observedGeneration":{},"f:pending":{},"f:retention":{".":{},"f:mode":{},"f:observedTime":{},"f:retainedDocuments":{}},"f:streams":{".":{},"f:blocked":{},"f:ready":{},"f:replaying":{},"f:summary":{},"f:total":{}}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:41Z"
  generation: 1
  labels:
    tideway.dev/fleet-target: staging
  name: staging-edge
  namespace: shop
  uid: 7d39cc82-5842-49e3-9d2c-91fb21b31120
spec:
  allowedSourceNamespaces:
    selector: {}
  branch: main
  clusterProviderRef:
    name: edge
  gitEdits: Revert
  includeNamespaces: true
  path: edge
  providerRef:
    name: mirror
  prune:
    mode: OnEvent
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: mirroring cluster edge into edge on branch main
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: 'ClusterProvider edge: connected to Kubernetes v1.36.3'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: ClusterProviderReady
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: everything selected is in Git
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Complete
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: spec.encryption is not in use, so sensitive objects are skipped
    observedGeneration: 1
    reason: NotRequired
    status: "True"
    type: EncryptionConfigured
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: path edge can be written
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: GitPathAccepted
  - lastTransitionTime: "2026-12-30T07:59:56Z"
    message: 'GitProvider mirror: can push to http://mirror.test/fleet.git'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: GitProviderReady
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: the host has accepted every commit
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Pushed
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: every edit renders as the cluster has it
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: RenderMatchesLive
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: 'ClusterProvider edge: the API server answers'
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: SourceClusterReachable
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: watching 3 types
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: StreamsRunning
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: the target may use its cluster, its branch and its path
    observedGeneration: 1
    reason: Validated
    status: "True"
    type: Validated
  diverged: 0
  lastCommit: 514b3c3d405b5528964a7e17a7ff5c0bdec050ef
  lastDelay: 9.784s
  lastHandledReconcileAt: before-the-upgrade
  lastPushTime: "2026-12-30T07:59:55Z"
  objects: 4
  observedGeneration: 1
  pending: 0
  retention:
    mode: OnEvent
    observedTime: "2026-12-30T07:59:42Z"
    retainedDocuments: 0
  skipped: 0
  streams:
    blocked: 0
    ready: 3
    replaying: 0
    summary: 3/3
    total: 3
