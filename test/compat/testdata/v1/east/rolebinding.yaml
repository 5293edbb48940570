---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:roleRef":{},"f:subjects":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:deliver
  namespace: shop
  uid: 1a178601-dc9a-4b6e-99ac-d3713edc71ad
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tideway-east:deliver
subjects:
- kind: ServiceAccount
  name: tideway-east
  namespace: tideway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:roleRef":{},"f:subjects":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:inventory
  namespace: tideway-system
  uid: ec7ba59c-172e-4ed7-821d-0a10e7fc3ec5
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tideway-east:inventory
subjects:
- kind: ServiceAccount
  name: tideway-east
  namespace: tideway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:roleRef":{},"f:subjects":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:renewal
  namespace: tideway-system
  uid: 01cf99f2-3f88-4150-b254-7f1bf63ee2b7
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tideway-east:renewal
subjects:
- kind: ServiceAccount
  name: tideway-east
  namespace: tideway-system
