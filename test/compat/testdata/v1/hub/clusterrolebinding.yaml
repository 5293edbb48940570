---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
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
  name: tideway-agent
  uid: fc433694-d4a5-43c8-aeb4-3ce61390c2db
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tideway-agent
subjects:
- kind: ServiceAccount
  name: tideway-agent
  namespace: tideway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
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
  uid: 309f8478-9e30-4643-a3a5-73f1bcc117a0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tideway-agent-identity
subjects:
- kind: ServiceAccount
  name: tideway-agent
  namespace: tideway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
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
  name: tideway-agent-wavefront
  uid: 67f6d817-3d5f-4533-b272-76f398238459
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tideway-agent-wavefront
subjects:
- kind: ServiceAccount
  name: tideway-agent
  namespace: tideway-system
