---
apiVersion: v1
kind: Namespace
metadata:
  managedFields:
  - {"manager":"kube-apiserver","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:58:37Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:kubernetes.io/metadata.name":{}}}}}
  creationTimestamp: "2026-12-30T07:58:37Z"
  labels:
    kubernetes.io/metadata.name: kube-system
  name: kube-system
  uid: f7df26ad-9480-42e8-ba87-e0bd641c0f9d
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
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}},"f:labels":{".":{},"f:kubernetes.io/metadata.name":{}}}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"shop"}}
  creationTimestamp: "2026-12-30T07:59:00Z"
  labels:
    kubernetes.io/metadata.name: shop
  name: shop
  uid: a43098f8-a0b4-4561-ac24-ac4a75f1dd3b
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
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:kubernetes.io/metadata.name":{}}}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    kubernetes.io/metadata.name: tideway-system
  name: tideway-system
  uid: 5ea4f804-2a57-4a5b-8585-350e813bc8b4
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
