---
apiVersion: apps/v1
kind: Deployment
metadata:
  managedFields:
  - {"manager":"tideway-modulerelease-shop-outlet-589b1b0b7d63","operation":"Apply","apiVersion":"apps/v1","time":"2026-12-30T07:59:21Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:tideway.dev/release":{}}},"f:spec":{"f:selector":{},"f:template":{"f:metadata":{"f:labels":{"f:app":{}}},"f:spec":{"f:containers":{"k:{\"name\":\"app\"}":{".":{},"f:image":{},"f:name":{}}}}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"apps/v1","time":"2026-12-30T07:59:21Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:availableReplicas":{},"f:conditions":{".":{},"k:{\"type\":\"Available\"}":{".":{},"f:lastTransitionTime":{},"f:lastUpdateTime":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Progressing\"}":{".":{},"f:lastTransitionTime":{},"f:lastUpdateTime":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:observedGeneration":{},"f:readyReplicas":{},"f:replicas":{},"f:updatedReplicas":{}}},"subresource":"status"}
  annotations:
    tideway.dev/release: ModuleRelease/shop/outlet
  creationTimestamp: "2026-12-30T07:59:21Z"
  generation: 1
  name: outlet
  namespace: shop
  uid: 9f42a82f-2739-49d4-a59d-a8842c6ab422
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: outlet
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: outlet
    spec:
      containers:
      - image: outlet:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  availableReplicas: 1
  conditions:
  - lastTransitionTime: null
    lastUpdateTime: null
    status: "True"
    type: Available
  - lastTransitionTime: null
    lastUpdateTime: null
    reason: NewReplicaSetAvailable
    status: "True"
    type: Progressing
  observedGeneration: 1
  readyReplicas: 1
  replicas: 1
  updatedReplicas: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  managedFields:
  - {"manager":"kustomize-controller","operation":"Apply","apiVersion":"apps/v1","time":"2026-12-30T07:59:28Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{"f:kustomize.toolkit.fluxcd.io/name":{},"f:kustomize.toolkit.fluxcd.io/namespace":{},"f:tideway.dev/blueprint":{},"f:tideway.dev/blueprint-namespace":{}}},"f:spec":{"f:selector":{},"f:strategy":{},"f:template":{"f:metadata":{"f:labels":{"f:app":{}}},"f:spec":{"f:containers":{"k:{\"name\":\"web\"}":{".":{},"f:envFrom":{},"f:image":{},"f:name":{},"f:resources":{}}}}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"apps/v1","time":"2026-12-30T07:59:29Z","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:template":{"f:metadata":{"f:annotations":{".":{},"f:secret.tideway.dev/database":{}}}}}}}
  creationTimestamp: "2026-12-30T07:59:28Z"
  generation: 2
  labels:
    kustomize.toolkit.fluxcd.io/name: web
    kustomize.toolkit.fluxcd.io/namespace: shop
    tideway.dev/blueprint: platform
    tideway.dev/blueprint-namespace: shop
  name: web
  namespace: shop
  uid: a5e689d1-0859-47e1-84eb-df3d361384a0
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: web
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      annotations:
        secret.tideway.dev/database: 2b3c5e396ed9e0668ad8a8b5b9d0192c
      labels:
        app: web
    spec:
      containers:
      - envFrom:
        - secretRef:
            name: database
        image: web:1
        imagePullPolicy: IfNotPresent
        name: web
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status: {}
