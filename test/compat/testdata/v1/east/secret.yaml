---
apiVersion: v1
data:
  password: dGhyb3dhd2F5
  username: cm9ib3Q=
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-addons-0466e6f23eac","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:password":{},"f:username":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/for-source":{},"f:tideway.dev/release":{}},"f:labels":{"f:reconcile.fluxcd.io/watch":{},"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:type":{}}}
  annotations:
    tideway.dev/applied: 344541ab94fd08d8
    tideway.dev/for-source: addons
    tideway.dev/release: Blueprint/shop/addons
  creationTimestamp: "2026-12-30T07:59:23Z"
  labels:
    reconcile.fluxcd.io/watch: Enabled
    tideway.dev/blueprint: addons
    tideway.dev/blueprint-namespace: shop
  name: addons-credentials
  namespace: shop
  uid: fb272f65-ab15-4ca3-b163-bb1a498b9984
type: Opaque
---
apiVersion: v1
data:
  password: c2Vjb25kLXBhc3N3b3Jk
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-platform-e2384609c460","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:29Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:password":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/release":{}},"f:labels":{"f:reconcile.fluxcd.io/watch":{},"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:type":{}}}
  annotations:
    tideway.dev/applied: 9c776e96ccb20dbb
    tideway.dev/release: Blueprint/shop/platform
  creationTimestamp: "2026-12-30T07:59:24Z"
  labels:
    reconcile.fluxcd.io/watch: Enabled
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: database
  namespace: shop
  uid: a4889145-4ac2-4eea-bdb0-7d1716156a40
type: Opaque
---
apiVersion: v1
data:
  password: dGhyb3dhd2F5
  username: cm9ib3Q=
kind: Secret
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{},"f:username":{}},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:type":{}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{},"name":"git","namespace":"shop"},"stringData":{"password":"throwaway","username":"robot"}}
  creationTimestamp: "2026-12-30T07:59:00Z"
  name: git
  namespace: shop
  uid: 7100eb73-09d9-4f78-9359-70210c1ccacc
type: Opaque
---
apiVersion: v1
data:
  password: Y29ycmVjdC1ob3JzZQ==
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway-modulerelease-shop-outlet-589b1b0b7d63","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:21Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:password":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}}}}
  annotations:
    tideway.dev/release: ModuleRelease/shop/outlet
  creationTimestamp: "2026-12-30T07:59:21Z"
  name: outlet
  namespace: shop
  uid: 6213797d-fe0d-41f8-b945-6a0e5452db65
type: Opaque
---
apiVersion: v1
data:
  password: dGhyb3dhd2F5
  username: cm9ib3Q=
kind: Secret
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-platform-e2384609c460","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:password":{},"f:username":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/for-source":{},"f:tideway.dev/release":{}},"f:labels":{"f:reconcile.fluxcd.io/watch":{},"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:type":{}}}
  annotations:
    tideway.dev/applied: 23da54a0fa74cbf7
    tideway.dev/for-source: platform
    tideway.dev/release: Blueprint/shop/platform
  creationTimestamp: "2026-12-30T07:59:24Z"
  labels:
    reconcile.fluxcd.io/watch: Enabled
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: platform-credentials
  namespace: shop
  uid: aabecb48-91d2-4788-b933-77958832964c
type: Opaque
---
apiVersion: v1
data:
  password: b3Blbi1zZXNhbWU=
kind: Secret
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:03Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:password":{}},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:type":{}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{},"name":"till","namespace":"shop"},"stringData":{"password":"open-sesame"}}
  creationTimestamp: "2026-12-30T07:59:03Z"
  name: till
  namespace: shop
  uid: e20e67df-a692-40d2-b2ca-2e32d4214a80
type: Opaque
