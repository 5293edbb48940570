---
apiVersion: v1
data:
  enabled: "true"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"kustomize-controller","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:26Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:enabled":{}},"f:metadata":{"f:labels":{"f:kustomize.toolkit.fluxcd.io/name":{},"f:kustomize.toolkit.fluxcd.io/namespace":{},"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}}}}
  creationTimestamp: "2026-12-30T07:59:26Z"
  labels:
    kustomize.toolkit.fluxcd.io/name: addon
    kustomize.toolkit.fluxcd.io/namespace: shop
    tideway.dev/blueprint: addons
    tideway.dev/blueprint-namespace: shop
  name: addon
  namespace: shop
  uid: a9175ac5-089f-41ec-bf47-5512b9bb370b
---
apiVersion: v1
data:
  rack: "8"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-addons-0466e6f23eac","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:rack":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/release":{}},"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}}}}
  annotations:
    tideway.dev/applied: 5427a69fb7720778
    tideway.dev/release: Blueprint/shop/addons
  creationTimestamp: "2026-12-30T07:59:23Z"
  labels:
    tideway.dev/blueprint: addons
    tideway.dev/blueprint-namespace: shop
  name: addon-facts
  namespace: shop
  uid: 53e85027-8dc8-4504-b64d-eb05bd8b8ccc
---
apiVersion: v1
data:
  version: "2"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"kustomize-controller","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:36Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:version":{}},"f:metadata":{"f:labels":{"f:kustomize.toolkit.fluxcd.io/name":{},"f:kustomize.toolkit.fluxcd.io/namespace":{}}}}}
  creationTimestamp: "2026-12-30T07:59:02Z"
  labels:
    kustomize.toolkit.fluxcd.io/name: apps
    kustomize.toolkit.fluxcd.io/namespace: shop
  name: apps
  namespace: shop
  uid: bae5b5cb-44aa-47cb-8ced-020c2cf1dae3
---
apiVersion: v1
data:
  region: eu
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"kustomize-controller","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:26Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:region":{}},"f:metadata":{"f:labels":{"f:kustomize.toolkit.fluxcd.io/name":{},"f:kustomize.toolkit.fluxcd.io/namespace":{},"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}}}}
  creationTimestamp: "2026-12-30T07:59:26Z"
  labels:
    kustomize.toolkit.fluxcd.io/name: base
    kustomize.toolkit.fluxcd.io/namespace: shop
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: base
  namespace: shop
  uid: abf19a92-d6f6-4bba-8880-9b5f8df3b2af
---
apiVersion: v1
data:
  color: blue
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-modulerelease-shop-declared-daca60476acf","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:22Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:color":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}}}}
  annotations:
    tideway.dev/release: ModuleRelease/shop/declared
  creationTimestamp: "2026-12-30T07:59:22Z"
  name: declared
  namespace: shop
  uid: 649dd65c-4235-47c0-9a2c-41dea8fe20a5
---
apiVersion: v1
data:
  region: eu
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-platform-e2384609c460","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:region":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/release":{}},"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}}}}
  annotations:
    tideway.dev/applied: d24935f512271e87
    tideway.dev/release: Blueprint/shop/platform
  creationTimestamp: "2026-12-30T07:59:24Z"
  labels:
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: facts
  namespace: shop
  uid: 65b9c9cc-ea6f-4578-807c-aedfc80b9fc1
---
apiVersion: v1
data:
  color: blue
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-release-shop-kiosk-a6bb6612d863","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:22Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:color":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}}}}
  annotations:
    tideway.dev/release: Release/shop/kiosk
  creationTimestamp: "2026-12-30T07:59:22Z"
  name: kiosk
  namespace: shop
  uid: 7b84a0c5-0cb3-48b2-9eb2-fe8159fe1558
---
apiVersion: v1
data:
  color: blue
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-release-shop-kiosk-a6bb6612d863","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:22Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:color":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}}}}
  annotations:
    tideway.dev/release: Release/shop/kiosk
  creationTimestamp: "2026-12-30T07:59:22Z"
  name: kiosk-legacy
  namespace: shop
  uid: ad4a61ed-2dcc-4655-a9d3-97b83ca3937e
---
apiVersion: v1
data:
  rack: "7"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-blueprint-shop-platform-e2384609c460","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:24Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:rack":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/applied":{},"f:tideway.dev/release":{}},"f:labels":{"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}}}}
  annotations:
    tideway.dev/applied: 539aad9d98c5c9c3
    tideway.dev/release: Blueprint/shop/platform
  creationTimestamp: "2026-12-30T07:59:24Z"
  labels:
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: old-facts
  namespace: shop
  uid: 0aca78c3-6f94-466a-ae55-0aa4f287e22b
---
apiVersion: v1
data:
  color: green
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-modulerelease-shop-outlet-589b1b0b7d63","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:22Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:color":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}}}}
  annotations:
    tideway.dev/release: ModuleRelease/shop/outlet
  creationTimestamp: "2026-12-30T07:59:20Z"
  name: outlet
  namespace: shop
  uid: c8273f43-8779-4ca7-8994-440f036eab45
---
apiVersion: v1
data:
  color: green
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-modulerelease-shop-outlet-589b1b0b7d63","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:22Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:color":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}}}}
  annotations:
    tideway.dev/release: ModuleRelease/shop/outlet
  creationTimestamp: "2026-12-30T07:59:20Z"
  name: outlet-legacy
  namespace: shop
  uid: b98afb78-1d85-4baf-8564-2cc05c947325
---
apiVersion: v1
data:
  value: "3.80"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{},"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}}}}
  - {"manager":"test","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:43Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:value":{}}}}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","data":{"value":"3.50"},"kind":"ConfigMap","metadata":{"annotations":{},"name":"prices","namespace":"shop"}}
  creationTimestamp: "2026-12-30T07:59:00Z"
  name: prices
  namespace: shop
  uid: efc63ea6-05f8-4b2d-9742-9920c99a3a3c
---
apiVersion: v1
data:
  color: eu
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-modulerelease-shop-stores-store-east-14f3d1ef-9367446b0438","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:20Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:color":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}}}}
  annotations:
    tideway.dev/release: ModuleRelease/shop/stores-store-east-14f3d1ef
  creationTimestamp: "2026-12-30T07:59:20Z"
  name: store
  namespace: shop
  uid: 3601f71a-7172-4564-b3ce-dfbb0c3fd2c3
---
apiVersion: v1
data:
  color: eu
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway-modulerelease-shop-stores-store-east-14f3d1ef-9367446b0438","operation":"Apply","apiVersion":"v1","time":"2026-12-30T07:59:20Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:color":{}},"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}}}}
  annotations:
    tideway.dev/release: ModuleRelease/shop/stores-store-east-14f3d1ef
  creationTimestamp: "2026-12-30T07:59:20Z"
  name: store-legacy
  namespace: shop
  uid: c418fccd-fa03-4194-89cf-91b59bbfed34
---
apiVersion: v1
data:
  fingerprint: ""
  format: "1"
  objects: |-
    [{"kind":"ConfigMap","namespace":"shop","name":"addon-facts","version":"v1"},
    {"group":"source.toolkit.fluxcd.io","kind":"GitRepository","namespace":"shop","name":"addons","version":"v1"},
    {"group":"kustomize.toolkit.fluxcd.io","kind":"Kustomization","namespace":"shop","name":"addon","version":"v1"},
    {"kind":"Secret","namespace":"shop","name":"addons-credentials","version":"v1"}]
  orphaned: "false"
  release: Blueprint/shop/addons
  secretValues: "false"
  state: '{"version":1,"uid":"0e3ddcc1-69ef-40dd-bd05-abc550b844d9","applied":[{"name":"addons","url":"http://sources.test/fleet.git","ref":{"tag":"v1"}}],"secrets":{"Secret/shop/addons-credentials":"3972a9ff1082b4bd8fe1b971945a8f73"},"key":"43fb8984cc32c35aab68c0ebf82849b1"}'
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:26Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:fingerprint":{},"f:format":{},"f:objects":{},"f:orphaned":{},"f:release":{},"f:secretValues":{},"f:state":{}},"f:metadata":{"f:labels":{".":{},"f:tideway.dev/inventory":{}}}}}
  creationTimestamp: "2026-12-30T07:59:23Z"
  labels:
    tideway.dev/inventory: "true"
  name: tideway-blueprint-shop-addons-0466e6f23eac
  namespace: tideway-system
  uid: 3355cc20-f7f0-48b7-9b62-b683954ebfed
---
apiVersion: v1
data:
  fingerprint: ""
  format: "1"
  objects: |-
    [{"kind":"ConfigMap","namespace":"shop","name":"facts","version":"v1"},
    {"kind":"ConfigMap","namespace":"shop","name":"old-facts","version":"v1"},
    {"group":"source.toolkit.fluxcd.io","kind":"GitRepository","namespace":"shop","name":"platform","version":"v1"},
    {"group":"kustomize.toolkit.fluxcd.io","kind":"Kustomization","namespace":"shop","name":"base","version":"v1"},
    {"group":"kustomize.toolkit.fluxcd.io","kind":"Kustomization","namespace":"shop","name":"web","version":"v1"},
    {"kind":"Secret","namespace":"shop","name":"database","version":"v1"},
    {"kind":"Secret","namespace":"shop","name":"platform-credentials","version":"v1"}]
  orphaned: "false"
  release: Blueprint/shop/platform
  secretValues: "false"
  state: '{"version":1,"uid":"8f21dbf9-9030-4de5-8d5d-ccaa24a54c4c","applied":[{"name":"platform","url":"http://sources.test/fleet.git","ref":{"tag":"v1"}}],"secrets":{"Secret/shop/database":"2b3c5e396ed9e0668ad8a8b5b9d0192c","Secret/shop/platform-credentials":"241cf8244a9f853f831388c0d1315858"},"key":"2616db404ec8208ed7626df2bf89a41e","former":[{"length":14,"digest":"263bb39c2b6413e7"}]}'
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:29Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:fingerprint":{},"f:format":{},"f:objects":{},"f:orphaned":{},"f:release":{},"f:secretValues":{},"f:state":{}},"f:metadata":{"f:labels":{".":{},"f:tideway.dev/inventory":{}}}}}
  creationTimestamp: "2026-12-30T07:59:24Z"
  labels:
    tideway.dev/inventory: "true"
  name: tideway-blueprint-shop-platform-e2384609c460
  namespace: tideway-system
  uid: 6b1e43e4-2602-4718-8afa-6df2c3f762aa
---
apiVersion: v1
data:
  fingerprint: fc5abfdd9180e8eedb2de5553ff4eec8
  format: "1"
  objects: '[{"kind":"ConfigMap","namespace":"shop","name":"declared","version":"v1"}]'
  orphaned: "false"
  release: ModuleRelease/shop/declared
  secretValues: "false"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:22Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:fingerprint":{},"f:format":{},"f:objects":{},"f:orphaned":{},"f:release":{},"f:secretValues":{}},"f:metadata":{"f:labels":{".":{},"f:tideway.dev/inventory":{}}}}}
  creationTimestamp: "2026-12-30T07:59:22Z"
  labels:
    tideway.dev/inventory: "true"
  name: tideway-modulerelease-shop-declared-daca60476acf
  namespace: tideway-system
  uid: c70f1158-ea25-4d9d-904d-df42ef0b260b
---
apiVersion: v1
data:
  fingerprint: c0818469461b11ee5c640aff01f5544b
  format: "1"
  objects: |-
    [{"kind":"ConfigMap","namespace":"shop","name":"outlet","version":"v1"},
    {"kind":"ConfigMap","namespace":"shop","name":"outlet-legacy","version":"v1"},
    {"group":"apps","kind":"Deployment","namespace":"shop","name":"outlet","version":"v1","step":1},
    {"kind":"Secret","namespace":"shop","name":"outlet","version":"v1"}]
  orphaned: "false"
  release: ModuleRelease/shop/outlet
  secretValues: "true"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:22Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:fingerprint":{},"f:format":{},"f:objects":{},"f:orphaned":{},"f:release":{},"f:secretValues":{}},"f:metadata":{"f:labels":{".":{},"f:tideway.dev/inventory":{}}}}}
  creationTimestamp: "2026-12-30T07:59:20Z"
  labels:
    tideway.dev/inventory: "true"
  name: tideway-modulerelease-shop-outlet-589b1b0b7d63
  namespace: tideway-system
  uid: e36c1dfb-d947-4c53-be70-80ea68dd1130
---
apiVersion: v1
data:
  fingerprint: 463c76595793616203a67734a02ac842
  format: "1"
  objects: |-
    [{"kind":"ConfigMap","namespace":"shop","name":"store","version":"v1"},
    {"kind":"ConfigMap","namespace":"shop","name":"store-legacy","version":"v1"}]
  orphaned: "false"
  release: ModuleRelease/shop/stores-store-east-14f3d1ef
  secretValues: "false"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:20Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:fingerprint":{},"f:format":{},"f:objects":{},"f:orphaned":{},"f:release":{},"f:secretValues":{}},"f:metadata":{"f:labels":{".":{},"f:tideway.dev/inventory":{}}}}}
  creationTimestamp: "2026-12-30T07:59:20Z"
  labels:
    tideway.dev/inventory: "true"
  name: tideway-modulerelease-shop-stores-store-east-14f3d1ef-9367446b0438
  namespace: tideway-system
  uid: 9814deec-fc8b-4418-ad38-bb3974696a97
---
apiVersion: v1
data:
  fingerprint: 16d537edd993fb36ec2aee9c02581cf4
  format: "1"
  objects: |-
    [{"kind":"ConfigMap","namespace":"shop","name":"kiosk","version":"v1"},
    {"kind":"ConfigMap","namespace":"shop","name":"kiosk-legacy","version":"v1"}]
  orphaned: "false"
  release: Release/shop/kiosk
  secretValues: "false"
kind: ConfigMap
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"v1","time":"2026-12-30T07:59:22Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{".":{},"f:fingerprint":{},"f:format":{},"f:objects":{},"f:orphaned":{},"f:release":{},"f:secretValues":{}},"f:metadata":{"f:labels":{".":{},"f:tideway.dev/inventory":{}}}}}
  creationTimestamp: "2026-12-30T07:59:22Z"
  labels:
    tideway.dev/inventory: "true"
  name: tideway-release-shop-kiosk-a6bb6612d863
  namespace: tideway-system
  uid: b27956f6-52e4-48cc-b8b3-99280fbeaf32
