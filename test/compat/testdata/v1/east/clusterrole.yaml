---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:rules":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east
  uid: e87bfeb2-6364-4e3a-9cd4-6b58e8b57912
rules:
- apiGroups:
  - '*'
  resources:
  - '*'
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:rules":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:deliver
  uid: 9eda2a38-db75-428e-802b-4cb619a549b1
rules:
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - get
  - impersonate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:rules":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:identity
  uid: 0c24b855-eb90-4915-9a04-bbdbf2b58f41
rules:
- apiGroups:
  - ""
  resourceNames:
  - kube-system
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:rules":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:wavefront
  uid: ca63c8eb-ec51-4c08-bce4-9b6a332a20d7
rules:
- apiGroups:
  - kustomize.toolkit.fluxcd.io
  resources:
  - kustomizations
  verbs:
  - list
  - watch
- apiGroups:
  - source.toolkit.fluxcd.io
  resources:
  - gitrepositories
  verbs:
  - get
  - list
  - watch
  - patch
