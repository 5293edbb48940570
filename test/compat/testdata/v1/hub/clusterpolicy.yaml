---
apiVersion: tideway.dev/v1alpha1
kind: ClusterPolicy
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:08Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:clusterSelector":{},"f:grants":{}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:clusters":{},"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastHandledReconcileAt":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"ClusterPolicy","metadata":{"annotations":{},"name":"shop"},"spec":{"clusterSelector":{},"grants":[{"clusterScoped":true,"namespaces":{"names":["shop"]},"secrets":true,"sourceNamespaces":{"names":["shop"]}}]}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:08Z"
  generation: 1
  name: shop
  uid: 8587b518-a4c0-4d91-8495-f0b9edc27d78
spec:
  clusterSelector: {}
  grants:
  - clusterScoped: true
    namespaces:
      names:
      - shop
    secrets: true
    sourceNamespaces:
      names:
      - shop
status:
  clusters: 3
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:08Z"
    message: applies to 3 clusters
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
