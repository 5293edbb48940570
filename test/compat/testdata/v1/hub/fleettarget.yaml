---
apiVersion: tideway.dev/v1alpha1
kind: FleetTarget
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:clusterRules":{},"f:clusterSelector":{},"f:rules":{},"f:template":{".":{},"f:branch":{},"f:gitEdits":{},"f:includeNamespaces":{},"f:path":{},"f:providerRef":{".":{},"f:name":{}},"f:prune":{".":{},"f:mode":{}}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:clusters":{},"f:completeClusters":{},"f:conditions":{".":{},"k:{\"type\":\"Complete\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastHandledReconcileAt":{},"f:objects":{},"f:observedGeneration":{},"f:readyClusters":{}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"FleetTarget","metadata":{"annotations":{},"name":"staging","namespace":"shop"},"spec":{"clusterRules":[{"resources":["storageclasses"]}],"clusterSelector":{"matchLabels":{"env":"staging"}},"rules":[{"resources":["configmaps"]}],"template":{"branch":"main","path":"{cluster}","providerRef":{"name":"mirror"}}}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:41Z"
  generation: 1
  name: staging
  namespace: shop
  uid: 88c1e547-3aed-4c2a-9686-c1c1d31e600a
spec:
  clusterRules:
  - resources:
    - storageclasses
  clusterSelector:
    matchLabels:
      env: staging
  rules:
  - resources:
    - configmaps
  template:
    branch: main
    gitEdits: Revert
    includeNamespaces: true
    path: '{cluster}'
    providerRef:
      name: mirror
    prune:
      mode: OnEvent
status:
  clusters: 1
  completeClusters: 1
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: 1 of 1 cluster ready
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-30T07:59:42Z"
    message: everything selected is in Git, for every cluster
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Complete
  lastHandledReconcileAt: before-the-upgrade
  objects: 4
  observedGeneration: 1
  readyClusters: 1
