---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"storage.k8s.io/v1","time":"2026-12-30T07:59:41Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:provisioner":{},"f:reclaimPolicy":{},"f:volumeBindingMode":{}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"storage.k8s.io/v1","kind":"StorageClass","metadata":{"annotations":{},"name":"fast"},"provisioner":"example.com/disks"}
  creationTimestamp: "2026-12-30T07:59:41Z"
  name: fast
  uid: 1a8630b3-f77c-448a-aaad-800fabc477f5
provisioner: example.com/disks
reclaimPolicy: Delete
volumeBindingMode: Immediate
