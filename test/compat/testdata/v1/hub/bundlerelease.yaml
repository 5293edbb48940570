---
apiVersion: tideway.dev/v1alpha1
kind: BundleRelease
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:clusterSelector":{},"f:deletionPolicy":{},"f:maxConcurrent":{},"f:modules":{".":{},"k:{\"name\":\"store\"}":{".":{},"f:deletionPolicy":{},"f:driftPolicy":{},"f:interval":{},"f:module":{".":{},"f:insecure":{},"f:url":{},"f:version":{}},"f:name":{},"f:prune":{},"f:timeout":{},"f:values":{".":{},"f:color":{}},"f:wait":{}}},"f:serviceAccountName":{}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:19Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:clusters":{},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastHandledReconcileAt":{},"f:modules":{},"f:observedGeneration":{},"f:readyClusters":{},"f:updatedClusters":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"BundleRelease","metadata":{"annotations":{},"name":"stores","namespace":"shop"},"spec":{"clusterSelector":{"matchLabels":{"env":"prod"}},"modules":[{"module":{"insecure":true,"url":"oci://registry.test/app","version":"1.x"},"name":"store","values":{"color":"${cluster.labels.region}"}}],"serviceAccountName":"deployer"}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:19Z"
  finalizers:
  - tideway.dev/delivery
  generation: 1
  name: stores
  namespace: shop
  uid: 9e9ab127-e01b-4295-a1f5-87c516836c36
spec:
  clusterSelector:
    matchLabels:
      env: prod
  deletionPolicy: Delete
  maxConcurrent: 10%
  modules:
  - deletionPolicy: Delete
    driftPolicy: Warn
    interval: 5m
    module:
      insecure: true
      url: oci://registry.test/app
      version: 1.x
    name: store
    prune: true
    timeout: 5m
    values:
      color: ${cluster.labels.region}
    wait: true
  serviceAccountName: deployer
status:
  clusters: 1
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:20Z"
    message: 1 of 1 cluster ready
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  failedClusters: 0
  lastHandledReconcileAt: before-the-upgrade
  modules:
  - digest: sha256:85d426ab048ffe2d046a1c33aa5c605aaa59ee52d631e5ae2b45d429aa294060
    name: store
    version: 1.0.0
  observedGeneration: 1
  readyClusters: 1
  updatedClusters: 1
