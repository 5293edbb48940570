---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"coordination.k8s.io/v1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:acquireTime":{},"f:holderIdentity":{},"f:leaseDurationSeconds":{},"f:leaseTransitions":{},"f:renewTime":{}}}}
  creationTimestamp: "2026-12-30T07:58:32Z"
  name: tideway-default
  namespace: tideway-system
  uid: 5179b2c0-3ac1-4468-80ef-7b4f45f26048
spec:
  acquireTime: "2026-12-30T07:59:57.665142Z"
  holderIdentity: ""
  leaseDurationSeconds: 1
  leaseTransitions: 0
  renewTime: "2026-12-30T07:59:57.665142Z"
