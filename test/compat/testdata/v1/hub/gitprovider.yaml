---
apiVersion: tideway.dev/v1alpha1
kind: GitProvider
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:allowedBranches":{},"f:commit":{".":{},"f:committer":{".":{},"f:email":{},"f:name":{}},"f:signing":{".":{},"f:generateWhenMissing":{},"f:secretRef":{".":{},"f:name":{}}}},"f:push":{".":{},"f:commitWindow":{},"f:maxDelay":{},"f:maxPerMinute":{}},"f:secretRef":{".":{},"f:name":{}},"f:url":{}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Writable\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:everWritable":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:signingPublicKey":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"GitProvider","metadata":{"annotations":{},"name":"mirror","namespace":"shop"},"spec":{"allowedBranches":["main"],"commit":{"signing":{"generateWhenMissing":true,"secretRef":{"name":"signing"}}},"push":{"commitWindow":"0s","maxPerMinute":6000},"secretRef":{"name":"git"},"url":"http://mirror.test/fleet.git"}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:41Z"
  generation: 1
  name: mirror
  namespace: shop
  uid: 3f829578-6c47-4ed4-8dbc-ab14b37b9dda
spec:
  allowedBranches:
  - main
  commit:
    committer:
      email: noreply@tideway.dev
      name: Tideway
    signing:
      generateWhenMissing: true
      secretRef:
        name: signing
  push:
    commitWindow: 0s
    maxDelay: 60s
    maxPerMinute: 6000
  secretRef:
    name: git
  url: http://mirror.test/fleet.git
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:56Z"
    message: can push to http://mirror.test/fleet.git
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:41Z"
    message: the host lets these credentials push
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Writable
  everWritable: true
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
  signingPublicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKN9jn1JtlvS2HdFge9Cx5noQRqlsQVe+dp9wqkzei6G
