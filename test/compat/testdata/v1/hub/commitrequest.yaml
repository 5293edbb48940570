---
apiVersion: tideway.dev/v1alpha1
kind: CommitRequest
metadata:
  managedFields:
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:reconcile.fluxcd.io/requestedAt":{}}},"f:spec":{".":{},"f:closeDelaySeconds":{},"f:message":{},"f:targetRef":{".":{},"f:name":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:branch":{},"f:conditions":{".":{},"k:{\"type\":\"AuthorAttributed\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Pushed\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:createdRevision":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:sha":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:44Z"
  generation: 1
  name: raise-prices
  namespace: shop
  uid: 8f96d21b-a800-449a-9a11-2674fdb09c63
spec:
  closeDelaySeconds: 10
  message: Raise the prices
  targetRef:
    name: staging-edge
status:
  branch: main
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:55Z"
    message: pushed commit 514b3c3d405b5528964a7e17a7ff5c0bdec050ef
    observedGeneration: 1
    reason: Committed
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:44Z"
    message: the hub's admission webhook is off, so the requester is not known
    observedGeneration: 1
    reason: AuthorCaptureDisabled
    status: "False"
    type: AuthorAttributed
  - lastTransitionTime: "2026-12-30T07:59:55Z"
    message: the remote has the commit
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Pushed
  createdRevision: "705"
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
  sha: 514b3c3d405b5528964a7e17a7ff5c0bdec050ef
