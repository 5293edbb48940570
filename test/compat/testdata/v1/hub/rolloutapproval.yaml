---
apiVersion: tideway.dev/v1alpha1
kind: RolloutApproval
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:40Z","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{".":{},"f:commit":{},"f:url":{},"f:wave":{},"f:wavefrontRef":{".":{},"f:name":{}}}}}
  creationTimestamp: "2026-12-30T07:59:40Z"
  generation: 1
  name: apps-prod-64213fb-4dbdeb4b
  uid: d3e9c097-94c2-4c06-a94c-7938017f7417
spec:
  commit: 64213fbeae3bc6b635bca5f9d6c510e39085d155
  url: http://sources.test/fleet.git
  wave: prod
  wavefrontRef:
    name: apps
---
apiVersion: tideway.dev/v1alpha1
kind: RolloutApproval
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:35Z","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{".":{},"f:commit":{},"f:url":{},"f:wave":{},"f:wavefrontRef":{".":{},"f:name":{}}}}}
  creationTimestamp: "2026-12-30T07:59:35Z"
  generation: 1
  name: apps-prod-95956bb-ccf21b78
  uid: 08ee90da-c6c2-466d-8125-60bf3244196f
spec:
  commit: 95956bbf5810eae3c370c33a7fb87a13da78d69a
  url: http://sources.test/fleet.git
  wave: prod
  wavefrontRef:
    name: apps
