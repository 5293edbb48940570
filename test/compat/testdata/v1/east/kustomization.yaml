---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-addons-0466e6f23eac","operation":"Apply","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/release":{}},"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:spec":{"f:commonMetadata":{"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:deletionPolicy":{},"f:interval":{},"f:patches":{},"f:path":{},"f:prune":{},"f:retryInterval":{},"f:serviceAccountName":{},"f:sourceRef":{"f:kind":{},"f:name":{}},"f:targetNamespace":{},"f:timeout":{},"f:wait":{}}}}
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:25Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:27Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:history":{},"f:inventory":{".":{},"f:entries":{}},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: 63b6a4179a5d
    tideway.dev/applied: ff14481cfdbc239c
    tideway.dev/release: Blueprint/shop/addons
  creationTimestamp: "2026-12-30T07:59:24Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 1
  labels:
    tideway.dev/blueprint: addons
    tideway.dev/blueprint-namespace: shop
  name: addon
  namespace: shop
  uid: 45d11258-a384-42b7-9fde-b1af5b71d746
spec:
  commonMetadata:
    labels:
      tideway.dev/blueprint: addons
      tideway.dev/blueprint-namespace: shop
  deletionPolicy: WaitForTermination
  force: false
  interval: 10m0s
  patches:
  - patch: '{apiVersion: v1, kind: Namespace, metadata: {name: "shop", annotations:
      {kustomize.toolkit.fluxcd.io/prune: disabled}}}'
    target:
      kind: Namespace
      name: shop
      version: v1
  path: addon
  prune: true
  retryInterval: 30s
  serviceAccountName: deployer
  sourceRef:
    kind: GitRepository
    name: addons
  targetNamespace: shop
  timeout: 5m0s
  wait: true
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:27Z"
    message: 'Applied revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:27Z"
    message: Health check passed in 137.461128ms
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Healthy
  history:
  - digest: sha256:1fc929b71b17af27017a20b5fa5815a9117cba1608b58f202ac7fb17af702ed0
    firstReconciled: "2026-12-30T07:59:26Z"
    lastReconciled: "2026-12-30T07:59:27Z"
    lastReconciledDuration: 1.249551554s
    lastReconciledStatus: ReconciliationSucceeded
    metadata:
      revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
    totalReconciliations: 2
  inventory:
    entries:
    - id: shop_addon__ConfigMap
      v: v1
  lastAppliedRevision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  lastAttemptedRevision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  lastHandledReconcileAt: 63b6a4179a5d
  observedGeneration: 1
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  managedFields:
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:01Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:01Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}},"f:labels":{".":{},"f:rollout":{}}},"f:spec":{".":{},"f:force":{},"f:interval":{},"f:path":{},"f:prune":{},"f:sourceRef":{".":{},"f:kind":{},"f:name":{}},"f:targetNamespace":{}}}}
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:37Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:history":{},"f:inventory":{".":{},"f:entries":{}},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"kustomize.toolkit.fluxcd.io/v1","kind":"Kustomization","metadata":{"annotations":{},"labels":{"rollout":"true"},"name":"apps","namespace":"shop"},"spec":{"interval":"1h","path":"apps","prune":true,"sourceRef":{"kind":"GitRepository","name":"apps"},"targetNamespace":"shop"}}
  creationTimestamp: "2026-12-30T07:59:01Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 1
  labels:
    rollout: "true"
  name: apps
  namespace: shop
  uid: 82ba4e03-d57e-4ada-bd97-4205cddc2d28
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
  - lastTransitionTime: "2026-12-30T07:59:36Z"
    message: 'Applied revision: main@sha1:95956bbf5810eae3c370c33a7fb87a13da78d69a'
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  history:
  - digest: sha256:93d761b45961fbce416f6d9209d2bdebe5c803cf9b214b850c13f4a745ab80d0
    firstReconciled: "2026-12-30T07:59:36Z"
    lastReconciled: "2026-12-30T07:59:36Z"
    lastReconciledDuration: 474.583514ms
    lastReconciledStatus: ReconciliationSucceeded
    metadata:
      revision: main@sha1:95956bbf5810eae3c370c33a7fb87a13da78d69a
    totalReconciliations: 1
  - digest: sha256:491a84cca6ef501ed8cb1ba08b0f5e35a5cd4f1bf58b235d226446bb05dd4fde
    firstReconciled: "2026-12-30T07:59:02Z"
    lastReconciled: "2026-12-30T07:59:02Z"
    lastReconciledDuration: 599.420751ms
    lastReconciledStatus: ReconciliationSucceeded
    metadata:
      revision: main@sha1:420d69bd2ea2f933211d0b2a5751976517b3d1f5
    totalReconciliations: 1
  inventory:
    entries:
    - id: shop_apps__ConfigMap
      v: v1
  lastAppliedRevision: main@sha1:95956bbf5810eae3c370c33a7fb87a13da78d69a
  lastAttemptedRevision: main@sha1:95956bbf5810eae3c370c33a7fb87a13da78d69a
  observedGeneration: 1
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-platform-e2384609c460","operation":"Apply","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/kept":{},"f:tideway.dev/release":{}},"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:spec":{"f:commonMetadata":{"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:deletionPolicy":{},"f:interval":{},"f:patches":{},"f:path":{},"f:postBuild":{"f:substitute":{"f:TIDEWAY_CONFIGMAPS":{}},"f:substituteFrom":{}},"f:prune":{},"f:retryInterval":{},"f:serviceAccountName":{},"f:sourceRef":{"f:kind":{},"f:name":{}},"f:targetNamespace":{},"f:timeout":{},"f:wait":{}}}}
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:27Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:history":{},"f:inventory":{".":{},"f:entries":{}},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    tideway.dev/applied: 775f1aaec324f6bc
    tideway.dev/kept: "true"
    tideway.dev/release: Blueprint/shop/platform
  creationTimestamp: "2026-12-30T07:59:24Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 1
  labels:
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: base
  namespace: shop
  uid: 6837f10f-2d99-40be-acd2-7765a494978b
spec:
  commonMetadata:
    labels:
      tideway.dev/blueprint: platform
      tideway.dev/blueprint-namespace: shop
  deletionPolicy: WaitForTermination
  force: false
  interval: 10m0s
  patches:
  - patch: '{apiVersion: v1, kind: Namespace, metadata: {name: "shop", annotations:
      {kustomize.toolkit.fluxcd.io/prune: disabled}}}'
    target:
      kind: Namespace
      name: shop
      version: v1
  path: base
  postBuild:
    substitute:
      TIDEWAY_CONFIGMAPS: ae700a772c56
    substituteFrom:
    - kind: ConfigMap
      name: facts
      optional: false
  prune: true
  retryInterval: 30s
  serviceAccountName: deployer
  sourceRef:
    kind: GitRepository
    name: platform
  targetNamespace: shop
  timeout: 5m0s
  wait: true
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:27Z"
    message: 'Applied revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:27Z"
    message: Health check passed in 146.498572ms
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Healthy
  history:
  - digest: sha256:773b465a6479624fc80675ca1260578135659c160833e5f3bea3c945ccbad39b
    firstReconciled: "2026-12-30T07:59:27Z"
    lastReconciled: "2026-12-30T07:59:27Z"
    lastReconciledDuration: 1.315573291s
    lastReconciledStatus: ReconciliationSucceeded
    metadata:
      revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
    totalReconciliations: 1
  inventory:
    entries:
    - id: shop_base__ConfigMap
      v: v1
  lastAppliedRevision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  lastAttemptedRevision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  observedGeneration: 1
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-platform-e2384609c460","operation":"Apply","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/release":{}},"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:spec":{"f:commonMetadata":{"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:deletionPolicy":{},"f:dependsOn":{},"f:interval":{},"f:patches":{},"f:path":{},"f:prune":{},"f:retryInterval":{},"f:serviceAccountName":{},"f:sourceRef":{"f:kind":{},"f:name":{}},"f:targetNamespace":{},"f:timeout":{}}}}
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"finalizers.fluxcd.io\"":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:27Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"gotk-kustomize-controller","operation":"Update","apiVersion":"kustomize.toolkit.fluxcd.io/v1","time":"2026-12-30T07:59:28Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:history":{},"f:inventory":{".":{},"f:entries":{}},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: 4cb60889b796
    tideway.dev/applied: f97a56ab4c43a225
    tideway.dev/release: Blueprint/shop/platform
  creationTimestamp: "2026-12-30T07:59:24Z"
  finalizers:
  - finalizers.fluxcd.io
  generation: 1
  labels:
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: web
  namespace: shop
  uid: 77a298d1-fe67-4ee0-966a-f8c3c057ede6
spec:
  commonMetadata:
    labels:
      tideway.dev/blueprint: platform
      tideway.dev/blueprint-namespace: shop
  deletionPolicy: WaitForTermination
  dependsOn:
  - name: base
  force: false
  interval: 10m0s
  patches:
  - patch: '{apiVersion: v1, kind: Namespace, metadata: {name: "shop", annotations:
      {kustomize.toolkit.fluxcd.io/prune: disabled}}}'
    target:
      kind: Namespace
      name: shop
      version: v1
  path: web
  prune: true
  retryInterval: 30s
  serviceAccountName: deployer
  sourceRef:
    kind: GitRepository
    name: platform
  targetNamespace: shop
  timeout: 5m0s
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:28Z"
    message: 'Applied revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355'
    observedGeneration: 1
    reason: ReconciliationSucceeded
    status: "True"
    type: Ready
  history:
  - digest: sha256:1f14164cd81fc6d3f8167707def955705978e76f9192ef6c26df7ab43cd44739
    firstReconciled: "2026-12-30T07:59:28Z"
    lastReconciled: "2026-12-30T07:59:28Z"
    lastReconciledDuration: 582.811006ms
    lastReconciledStatus: ReconciliationSucceeded
    metadata:
      revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
    totalReconciliations: 1
  inventory:
    entries:
    - id: shop_web_apps_Deployment
      v: v1
  lastAppliedRevision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  lastAttemptedRevision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
  lastHandledReconcileAt: 4cb60889b796
  observedGeneration: 1
