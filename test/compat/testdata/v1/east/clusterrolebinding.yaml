---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:roleRef":{},"f:subjects":{}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRoleBinding","metadata":{"annotations":{},"name":"deployer"},"roleRef":{"apiGroup":"rbac.authorization.k8s.io","kind":"ClusterRole","name":"cluster-admin"},"subjects":[{"kind":"ServiceAccount","name":"deployer","namespace":"shop"}]}
  creationTimestamp: "2026-12-30T07:59:03Z"
  name: deployer
  uid: 651e5dd1-8127-4502-af6c-93d097f2caac
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: deployer
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:roleRef":{},"f:subjects":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east
  uid: a58be1d4-c62e-4805-b871-7b099bdbcd21
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tideway-east
subjects:
- kind: ServiceAccount
  name: tideway-east
  namespace: tideway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:roleRef":{},"f:subjects":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:identity
  uid: 5a448864-f942-4925-9e2d-010105455f0f
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tideway-east:identity
subjects:
- kind: ServiceAccount
  name: tideway-east
  namespace: tideway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:tideway.dev/account":{}}},"f:roleRef":{},"f:subjects":{}}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  labels:
    tideway.dev/account: tideway-east
  name: tideway-east:wavefront
  uid: 01f3ee0f-9d39-4a0e-989d-7c575a6a15c6
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tideway-east:wavefront
subjects:
- kind: ServiceAccount
  name: tideway-east
  namespace: tideway-system
