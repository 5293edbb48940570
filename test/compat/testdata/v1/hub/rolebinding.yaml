---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  managedFields:
  - {"manager":"helm","operation":"Apply","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-12-30T07:59:06Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:meta.helm.sh/release-name":{},"f:meta.helm.sh/release-namespace":{}},"f:labels":{"f:app.kubernetes.io/instance":{},"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/name":{}}},"f:roleRef":{},"f:subjects":{}}}
  annotations:
    meta.helm.sh/release-name: tideway-agent
    meta.helm.sh/release-namespace: tideway-system
  creationTimestamp: "2026-12-30T07:59:06Z"
  labels:
    app.kubernetes.io/instance: tideway-agent
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: tideway-agent
  name: tideway-agent-identity
  namespace: tideway-system
  uid: 2a8ee597-bc5f-4a96-b605-2d8071dad5f3
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tideway-agent-identity
subjects:
- kind: ServiceAccount
  name: tideway-agent
  namespace: tideway-system
