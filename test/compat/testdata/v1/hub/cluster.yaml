---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"cluster.x-k8s.io/v1beta2","time":"2026-12-30T07:59:08Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}},"f:labels":{".":{},"f:region":{}}}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"cluster.x-k8s.io/v1beta2","kind":"Cluster","metadata":{"annotations":{},"labels":{"region":"ap"},"name":"found","namespace":"shop"}}
  creationTimestamp: "2026-12-30T07:59:08Z"
  generation: 1
  labels:
    region: ap
  name: found
  namespace: shop
  uid: d0192205-f156-4a2c-bf45-1868785a2025
