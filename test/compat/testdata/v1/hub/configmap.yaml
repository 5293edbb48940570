---
apiVersion: v1
data:
  version: "3"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"kustomize-controller","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:39Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:version":{}},"f:metadata":{"f:labels":{"f:kustomize.toolkit.fluxcd.io/name":{},"f:kustomize.toolkit.fluxcd.io/namespace":{}}}}}
  creationTimestamp: "2026-12-30T07:58:54Z"
  labels:
    kustomize.toolkit.fluxcd.io/name: apps
    kustomize.toolkit.fluxcd.io/namespace: shop
  name: apps
  namespace: shop
  uid: 8c816a49-d530-4f3d-8826-e9ce822742ed
---
apiVersion: v1
data:
  value: "4.00"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:58:52Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:45Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:value":{}}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","data":{"value":"3.50"},"kind":"ConfigMap","metadata":{"annotations":{},"name":"prices","namespace":"shop"}}
  creationTimestamp: "2026-12-30T07:58:52Z"
  name: prices
  namespace: shop
  uid: 65fc0222-7d39-4726-bb6b-4ab0cb4b6ad3
---
apiVersion: v1
data:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBdjCCARugAwIBAgIUeHm85wzPdsKVj1jMkY7U7Qn1ReEwCgYIKoZIzj0EAwIw
    FjEUMBIGA1UEAxMLVGlkZXdheSBodWIwIBcNMjYxMjMwMDY1ODMyWhgPMjA1NjEy
    MjIwNzU4MzJaMBYxFDASBgNVBAMTC1RpZGV3YXkgaHViMFkwEwYHKoZIzj0CAQYI
    KoZIzj0DAQcDQgAEZ4MIjH22nzreirPur/RFHrg0l22I4fB9zpLQfabZxaQ4vOrM
    3ICqCFI03MWi01lJpkp3IHzJ8NmrzsxnpKxfkaNFMEMwDgYDVR0PAQH/BAQDAgIE
    MBIGA1UdEwEB/wQIMAYBAf8CAQAwHQYDVR0OBBYEFA00dWPPP3cU28nC4sU4b2zO
    3yhWMAoGCCqGSM49BAMCA0kAMEYCIQC2mp6u2ccEDC69pmxYD+mm3tffAORFDxYn
    bbTlxsNT2gIhANHvHeBC233skmBttxEUIjvYesNU/UOf1i1Izu3xfs7x
    -----END CERTIFICATE-----
  caPin: sha256:004210d19f70539774f19c014dab5a32c513f0747a979b25441fbd77dee54a07
  image: tideway:dev
  sensitiveResources: ""
  url: https://hub.test
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:58:32Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:ca.crt":{},"f:caPin":{},"f:image":{},"f:sensitiveResources":{},"f:url":{}}}}
  creationTimestamp: "2026-12-30T07:58:32Z"
  name: tideway-ingress
  namespace: tideway-system
  uid: 03110674-5f4d-4363-8d7c-f9b5a43db03b
