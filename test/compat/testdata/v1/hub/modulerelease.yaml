---
apiVersion: tideway.dev/v1alpha1
kind: ModuleRelease
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Apply","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{},"f:tideway.dev/declaration":{}},"f:labels":{"f:tideway.dev/declared-by":{}},"f:ownerReferences":{"k:{\"uid\":\"71e837fe-b634-4878-8ecb-8d6a3904f757\"}":{}}},"f:spec":{"f:clusterProviderRef":{"f:name":{}},"f:module":{"f:insecure":{},"f:url":{},"f:version":{}},"f:serviceAccountName":{},"f:suspend":{},"f:values":{"f:legacy":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:21Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Drifted\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:history":{},"f:inventory":{".":{},"f:configMap":{},"f:count":{},"f:objects":{}},"f:lastAppliedDigest":{},"f:lastAppliedVersion":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
    tideway.dev/declaration: 000bd0fbc5bfe26221a6f65ad3e85966
  creationTimestamp: "2026-12-30T07:59:21Z"
  finalizers:
  - tideway.dev/delivery
  generation: 1
  labels:
    tideway.dev/declared-by: declarations
  name: declared
  namespace: shop
  ownerReferences:
  - apiVersion: tideway.dev/v1alpha1
    controller: true
    kind: Release
    name: declarations
    uid: 71e837fe-b634-4878-8ecb-8d6a3904f757
  uid: 5d14f125-08a5-4190-aa9a-674c19954ac9
spec:
  clusterProviderRef:
    name: east
  deletionPolicy: Delete
  driftPolicy: Warn
  interval: 5m
  module:
    insecure: true
    url: oci://registry.test/app
    version: 1.0.0
  prune: true
  serviceAccountName: deployer
  suspend: false
  timeout: 5m
  values:
    legacy: false
  wait: true
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:22Z"
    message: applied 1.0.0, with 1 object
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
  history:
  - digest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
    fingerprint: fc5abfdd9180e8eedb2de5553ff4eec8
    reason: Succeeded
    time: "2026-12-30T07:59:22Z"
    version: 1.0.0
  inventory:
    configMap: tideway-modulerelease-shop-declared-daca60476acf
    count: 1
    objects:
    - ConfigMap/shop/declared
  lastAppliedDigest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
  lastAppliedVersion: 1.0.0
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
---
apiVersion: tideway.dev/v1alpha1
kind: ModuleRelease
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:clusterProviderRef":{".":{},"f:name":{}},"f:deletionPolicy":{},"f:driftPolicy":{},"f:module":{".":{},"f:insecure":{},"f:url":{},"f:version":{}},"f:prune":{},"f:serviceAccountName":{},"f:values":{".":{},"f:image":{}},"f:valuesFrom":{},"f:wait":{}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}},"f:spec":{"f:interval":{},"f:timeout":{},"f:values":{"f:color":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Drifted\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:history":{},"f:inventory":{".":{},"f:configMap":{},"f:count":{},"f:objects":{}},"f:lastAppliedDigest":{},"f:lastAppliedVersion":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"ModuleRelease","metadata":{"annotations":{},"name":"outlet","namespace":"shop"},"spec":{"clusterProviderRef":{"name":"east"},"module":{"insecure":true,"url":"oci://registry.test/app","version":"1.x"},"serviceAccountName":"deployer","values":{"image":"outlet:1"},"valuesFrom":[{"kind":"Secret","name":"outlet-values"}]}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:19Z"
  finalizers:
  - tideway.dev/delivery
  generation: 2
  name: outlet
  namespace: shop
  uid: 11cc8f59-ea62-4e3c-a827-31675a6d3827
spec:
  clusterProviderRef:
    name: east
  deletionPolicy: Delete
  driftPolicy: Warn
  interval: 5m0s
  module:
    insecure: true
    url: oci://registry.test/app
    version: 1.x
  prune: true
  serviceAccountName: deployer
  timeout: 5m0s
  values:
    color: green
    image: outlet:1
  valuesFrom:
  - kind: Secret
    name: outlet-values
    valuesKey: values.yaml
  wait: true
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:22Z"
    message: applied 1.0.0, with 4 objects
    observedGeneration: 2
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:21Z"
    message: the objects match the release
    observedGeneration: 2
    reason: NoDrift
    status: "False"
    type: Drifted
  history:
  - digest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
    fingerprint: c0818469461b11ee5c640aff01f5544b
    reason: Succeeded
    time: "2026-12-30T07:59:22Z"
    version: 1.0.0
  - digest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
    fingerprint: bee2a8e96e7b0867c3d1be731c1f998d
    reason: Succeeded
    time: "2026-12-30T07:59:21Z"
    version: 1.0.0
  inventory:
    configMap: tideway-modulerelease-shop-outlet-589b1b0b7d63
    count: 4
    objects:
    - ConfigMap/shop/outlet
    - ConfigMap/shop/outlet-legacy
    - Deployment/shop/outlet
    - Secret/shop/outlet
  lastAppliedDigest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
  lastAppliedVersion: 1.0.0
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 2
---
apiVersion: tideway.dev/v1alpha1
kind: ModuleRelease
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:reconcile.fluxcd.io/requestedAt":{}},"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}},"f:labels":{".":{},"f:tideway.dev/bundle-release":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"9e9ab127-e01b-4295-a1f5-87c516836c36\"}":{}}},"f:spec":{".":{},"f:clusterProviderRef":{".":{},"f:name":{}},"f:deletionPolicy":{},"f:driftPolicy":{},"f:interval":{},"f:module":{".":{},"f:digest":{},"f:insecure":{},"f:url":{},"f:version":{}},"f:prune":{},"f:releaseName":{},"f:serviceAccountName":{},"f:timeout":{},"f:values":{".":{},"f:color":{}},"f:wait":{}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Drifted\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:history":{},"f:inventory":{".":{},"f:configMap":{},"f:count":{},"f:objects":{}},"f:lastAppliedDigest":{},"f:lastAppliedVersion":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:19Z"
  finalizers:
  - tideway.dev/delivery
  generation: 1
  labels:
    tideway.dev/bundle-release: stores
  name: stores-store-east-14f3d1ef
  namespace: shop
  ownerReferences:
  - apiVersion: tideway.dev/v1alpha1
    controller: true
    kind: BundleRelease
    name: stores
    uid: 9e9ab127-e01b-4295-a1f5-87c516836c36
  uid: 202cab0a-1bd1-4175-8a62-2a54be19bade
spec:
  clusterProviderRef:
    name: east
  deletionPolicy: Delete
  driftPolicy: Warn
  interval: 5m0s
  module:
    digest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
    insecure: true
    url: oci://registry.test/app
    version: 1.0.0
  prune: true
  releaseName: store
  serviceAccountName: deployer
  timeout: 5m0s
  values:
    color: eu
  wait: true
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:20Z"
    message: applied 1.0.0, with 2 objects
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:20Z"
    message: the objects match the release
    observedGeneration: 1
    reason: NoDrift
    status: "False"
    type: Drifted
  history:
  - digest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
    fingerprint: 463c76595793616203a67734a02ac842
    reason: Succeeded
    time: "2026-12-30T07:59:20Z"
    version: 1.0.0
  inventory:
    configMap: tideway-modulerelease-shop-stores-store-east-14f3d1ef-9367446b0438
    count: 2
    objects:
    - ConfigMap/shop/store
    - ConfigMap/shop/store-legacy
  lastAppliedDigest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
  lastAppliedVersion: 1.0.0
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
