---
apiVersion: v1
kind: ServiceAccount
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"ServiceAccount","metadata":{"annotations":{},"name":"deployer","namespace":"shop"}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  name: deployer
  namespace: shop
  uid: a9c05cef-902a-444f-b7ac-1ddbff72d9ab
---
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:automountServiceAccountToken":{},"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east
  namespace: tideway-system
  uid: 48e52a9d-c7ec-4f61-89e8-189b6c7bcdae
