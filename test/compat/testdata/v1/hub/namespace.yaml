---
apiVersion: v1
kind: Namespace
metadata:
  managedFields:
  - {"manager":"kube-apiserver","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:57:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:kubernetes.io/metadata.name":{}}}}}
  creationTimestamp: "2026-12-30T07:57:57Z"
  labels:
    kubernetes.io/metadata.name: kube-system
  name: kube-system
  uid: ed189cb5-ae21-41b1-b9d5-164fef58b8bb
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:58:52Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}},"f:labels":{".":{},"f:kubernetes.io/metadata.name":{}}}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"shop"}}
  creationTimestamp: "2026-12-30T07:58:52Z"
  labels:
    kubernetes.io/metadata.name: shop
  name: shop
  uid: 100108c4-4487-491d-9a75-51c7de2fe2db
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
