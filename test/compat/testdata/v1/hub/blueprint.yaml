---
apiVersion: tideway.dev/v1alpha1
kind: Blueprint
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:clusterProviderRef":{".":{},"f:name":{}},"f:deletionPolicy":{},"f:interval":{},"f:kustomizations":{".":{},"k:{\"name\":\"addon\"}":{".":{},"f:destroy":{},"f:interval":{},"f:name":{},"f:path":{},"f:source":{},"f:targetNamespace":{},"f:timeout":{},"f:wait":{}}},"f:serviceAccountName":{},"f:sources":{".":{},"k:{\"name\":\"addons\"}":{".":{},"f:interval":{},"f:name":{},"f:ref":{},"f:secretRef":{".":{},"f:name":{}},"f:url":{}}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}},"f:spec":{"f:sources":{"k:{\"name\":\"addons\"}":{"f:ref":{"f:tag":{}}}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:57Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}},"k:{\"type\":\"Stalled\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastAppliedVersion":{},"f:lastHandledReconcileAt":{},"f:layers":{},"f:observedGeneration":{},"f:upgrade":{".":{},"f:approval":{},"f:prunes":{},"f:to":{}}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"Blueprint","metadata":{"annotations":{},"name":"addons","namespace":"shop"},"spec":{"clusterProviderRef":{"name":"east"},"configMaps":{"addon-facts":{"rack":"8"}},"kustomizations":[{"name":"addon","path":"addon","source":"addons","targetNamespace":"shop"}],"serviceAccountName":"deployer","sources":[{"interval":"1h","name":"addons","ref":{"tag":"v1"},"secretRef":{"name":"git"},"url":"http://sources.test/fleet.git"}]}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:23Z"
  finalizers:
  - tideway.dev/delivery
  generation: 2
  name: addons
  namespace: shop
  uid: 0e3ddcc1-69ef-40dd-bd05-abc550b844d9
spec:
  clusterProviderRef:
    name: east
  deletionPolicy: Orphan
  interval: 1m
  kustomizations:
  - destroy: true
    interval: 10m
    name: addon
    path: addon
    source: addons
    targetNamespace: shop
    timeout: 5m
    wait: true
  serviceAccountName: deployer
  sources:
  - interval: 1h
    name: addons
    ref:
      tag: v2
    secretRef:
      name: git
    url: http://sources.test/fleet.git
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:30Z"
    message: 'the upgrade to addons@v2 would prune ConfigMap/shop/addon-facts: see
      tideway plan, and set spec.approvedUpgrade to "68e5e573c966"'
    observedGeneration: 2
    reason: ApprovalRequired
    status: "True"
    type: Stalled
  - lastTransitionTime: "2026-12-30T07:59:30Z"
    message: 'the upgrade to addons@v2 would prune ConfigMap/shop/addon-facts: see
      tideway plan, and set spec.approvedUpgrade to "68e5e573c966"'
    observedGeneration: 2
    reason: ApprovalRequired
    status: "False"
    type: Ready
  lastAppliedVersion: addons@v1
  lastHandledReconcileAt: before-the-upgrade
  layers:
  - name: addon
    objects: 1
    state: Ready
  observedGeneration: 2
  upgrade:
    approval: 68e5e573c966
    prunes:
    - ConfigMap/shop/addon-facts
    to: addons@v2
---
apiVersion: tideway.dev/v1alpha1
kind: Blueprint
metadata:
  managedFields:
  - {"manager":"kubectl-client-side-apply","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:clusterSelector":{},"f:configMaps":{".":{},"f:facts":{".":{},"f:region":{}},"f:old-facts":{".":{},"f:rack":{}}},"f:deletionPolicy":{},"f:interval":{},"f:kustomizations":{".":{},"k:{\"name\":\"base\"}":{".":{},"f:destroy":{},"f:interval":{},"f:name":{},"f:path":{},"f:source":{},"f:substituteFrom":{},"f:targetNamespace":{},"f:timeout":{},"f:wait":{}},"k:{\"name\":\"web\"}":{".":{},"f:dependsOn":{".":{},"v:\"base\"":{}},"f:destroy":{},"f:interval":{},"f:name":{},"f:path":{},"f:source":{},"f:targetNamespace":{},"f:timeout":{},"f:wait":{}}},"f:secrets":{".":{},"k:{\"name\":\"database\"}":{".":{},"f:name":{}}},"f:serviceAccountName":{},"f:sources":{".":{},"k:{\"name\":\"platform\"}":{".":{},"f:interval":{},"f:name":{},"f:ref":{".":{},"f:tag":{}},"f:secretRef":{".":{},"f:name":{}},"f:url":{}}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:rollout":{".":{},"f:clusters":{},"f:failedClusters":{},"f:readyClusters":{},"f:updatedClusters":{}}}},"subresource":"status"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"tideway.dev/v1alpha1","kind":"Blueprint","metadata":{"annotations":{},"name":"platform","namespace":"shop"},"spec":{"clusterSelector":{"matchLabels":{"env":"prod"}},"configMaps":{"facts":{"region":"${cluster.labels.region}"},"old-facts":{"rack":"7"}},"deletionPolicy":"Delete","interval":"1s","kustomizations":[{"destroy":false,"name":"base","path":"base","source":"platform","substituteFrom":[{"kind":"ConfigMap","name":"facts"}],"targetNamespace":"shop"},{"dependsOn":["base"],"name":"web","path":"web","source":"platform","targetNamespace":"shop","wait":false}],"secrets":[{"name":"database"}],"serviceAccountName":"deployer","sources":[{"interval":"1h","name":"platform","ref":{"tag":"v1"},"secretRef":{"name":"git"},"url":"http://sources.test/fleet.git"}]}}
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:23Z"
  finalizers:
  - tideway.dev/delivery
  generation: 1
  name: platform
  namespace: shop
  uid: 2f24ebb6-6862-4bdf-a4ec-934b083d067c
spec:
  clusterSelector:
    matchLabels:
      env: prod
  configMaps:
    facts:
      region: ${cluster.labels.region}
    old-facts:
      rack: "7"
  deletionPolicy: Delete
  interval: 1s
  kustomizations:
  - destroy: false
    interval: 10m
    name: base
    path: base
    source: platform
    substituteFrom:
    - kind: ConfigMap
      name: facts
    targetNamespace: shop
    timeout: 5m
    wait: true
  - dependsOn:
    - base
    destroy: true
    interval: 10m
    name: web
    path: web
    source: platform
    targetNamespace: shop
    timeout: 5m
    wait: false
  secrets:
  - name: database
  serviceAccountName: deployer
  sources:
  - interval: 1h
    name: platform
    ref:
      tag: v1
    secretRef:
      name: git
    url: http://sources.test/fleet.git
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:28Z"
    message: 1 of 1 cluster ready
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  lastHandledReconcileAt: before-the-upgrade
  observedGeneration: 1
  rollout:
    clusters: 1
    failedClusters: 0
    readyClusters: 1
    updatedClusters: 1
---
apiVersion: tideway.dev/v1alpha1
kind: Blueprint
metadata:
  managedFields:
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:23Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"tideway.dev/delivery\"":{}},"f:labels":{".":{},"f:tideway.dev/blueprint":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"2f24ebb6-6862-4bdf-a4ec-934b083d067c\"}":{}}},"f:spec":{".":{},"f:clusterProviderRef":{".":{},"f:name":{}},"f:configMaps":{".":{},"f:facts":{".":{},"f:region":{}},"f:old-facts":{".":{},"f:rack":{}}},"f:deletionPolicy":{},"f:interval":{},"f:kustomizations":{".":{},"k:{\"name\":\"base\"}":{".":{},"f:destroy":{},"f:interval":{},"f:name":{},"f:path":{},"f:source":{},"f:substituteFrom":{},"f:targetNamespace":{},"f:timeout":{},"f:wait":{}},"k:{\"name\":\"web\"}":{".":{},"f:dependsOn":{".":{},"v:\"base\"":{}},"f:destroy":{},"f:interval":{},"f:name":{},"f:path":{},"f:source":{},"f:targetNamespace":{},"f:timeout":{},"f:wait":{}}},"f:secrets":{".":{},"k:{\"name\":\"database\"}":{".":{},"f:name":{}}},"f:serviceAccountName":{},"f:sources":{".":{},"k:{\"name\":\"platform\"}":{".":{},"f:interval":{},"f:name":{},"f:ref":{".":{},"f:tag":{}},"f:secretRef":{".":{},"f:name":{}},"f:url":{}}}}}}
  - {"manager":"compat.test","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:reconcile.fluxcd.io/requestedAt":{}}}}}
  - {"manager":"tideway","operation":"Update","apiVersion":"tideway.dev/v1alpha1","time":"2026-12-30T07:59:56Z","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:lastAppliedVersion":{},"f:lastHandledReconcileAt":{},"f:layers":{},"f:observedGeneration":{}}},"subresource":"status"}
  annotations:
    reconcile.fluxcd.io/requestedAt: before-the-upgrade
  creationTimestamp: "2026-12-30T07:59:23Z"
  finalizers:
  - tideway.dev/delivery
  generation: 1
  labels:
    tideway.dev/blueprint: platform
  name: platform-east-b651a50f
  namespace: shop
  ownerReferences:
  - apiVersion: tideway.dev/v1alpha1
    controller: true
    kind: Blueprint
    name: platform
    uid: 2f24ebb6-6862-4bdf-a4ec-934b083d067c
  uid: 8f21dbf9-9030-4de5-8d5d-ccaa24a54c4c
spec:
  clusterProviderRef:
    name: east
  configMaps:
    facts:
      region: ${cluster.labels.region}
    old-facts:
      rack: "7"
  deletionPolicy: Delete
  interval: 1s
  kustomizations:
  - destroy: false
    interval: 10m
    name: base
    path: base
    source: platform
    substituteFrom:
    - kind: ConfigMap
      name: facts
    targetNamespace: shop
    timeout: 5m
    wait: true
  - dependsOn:
    - base
    destroy: true
    interval: 10m
    name: web
    path: web
    source: platform
    targetNamespace: shop
    timeout: 5m
    wait: false
  secrets:
  - name: database
  serviceAccountName: deployer
  sources:
  - interval: 1h
    name: platform
    ref:
      tag: v1
    secretRef:
      name: git
    url: http://sources.test/fleet.git
status:
  conditions:
  - lastTransitionTime: "2026-12-30T07:59:28Z"
    message: 2 layers ready, from platform@v1
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  lastAppliedVersion: platform@v1
  lastHandledReconcileAt: before-the-upgrade
  layers:
  - name: base
    objects: 1
    revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
    state: Ready
  - dependsOn:
    - base
    name: web
    objects: 1
    revision: v1@sha1:d446592d3401a13503a8d591770dbc62da90c355
    state: Ready
  observedGeneration: 1
