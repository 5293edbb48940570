# The kinds of the operator in operator.go.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.db.example.com}
spec:
  group: db.example.com
  scope: Namespaced
  names: {plural: databases, kind: Database}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buckets.db.example.com}
spec:
  group: db.example.com
  scope: Namespaced
  names: {plural: buckets, kind: Bucket}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: limited}
---
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: limited, name: two-pods}
spec: {hard: {pods: "2"}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: fast
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: disks.example.com
---
# The server is in webhook.go. It appends a container without looking whether there is one.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: sidecar}
webhooks:
- name: sidecar.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "$WEBHOOK_URL", caBundle: "$WEBHOOK_CA"}
  objectSelector: {matchLabels: {sidecar: inject}}
  rules:
  - {operations: [CREATE], apiGroups: ["", apps], apiVersions: [v1], resources: [pods, deployments]}
