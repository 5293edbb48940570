---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:rules":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:inventory
  namespace: tideway-system
  uid: a05a1f61-e5c5-489e-84dc-0090ed908173
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - create
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:rules":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:renewal
  namespace: tideway-system
  uid: 2b345967-c8fe-4b90-85ee-ada20c14ea28
rules:
- apiGroups:
  - ""
  resourceNames:
  - tideway-east
  resources:
  - serviceaccounts/token
  verbs:
  - create
