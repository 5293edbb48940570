# Objects as their authors wrote them. None spells out a server default, so each has to come back exactly.
apiVersion: v1
kind: ConfigMap
metadata:
  name: awkward
  namespace: shop
  labels: {"on": "yes", version: "1.10"}
  annotations: {empty: "", note: "a: b # c"}
  finalizers: [example.com/keep]
immutable: true
data:
  indented: "  first\nsecond\n"
  blank-lines: "\n\ntext\n\n\n"
  crlf: "a\r\nb\r\n"
  controls: "\0\a\e\x7f\N\L\uFEFF"
  separators: "---\n...\n"
  numbers: "0x1F"
  "null": "~"
  "010": "2001-12-14"
  unicode: 日本 🌊
  script: |
    #!/bin/sh
    	echo "$HOME"
binaryData: {blob: AAEC/w==}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kustomization, namespace: aux}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nul.sops, namespace: aux}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
  annotations: {owner: payments, tab: "\ta\nb"}
data: {password_unencrypted: aHVudGVyMg==, name: AAEC/w==, empty: ""}
---
apiVersion: v1
kind: Secret
metadata:
  name: robot-token
  namespace: shop
type: example.com/token
immutable: true
data: {token: dG9rZW4=}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, namespace: shop}
imagePullSecrets: [{name: registry}]
secrets: [{name: db}]
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80}, {name: dns, port: 53, protocol: UDP, targetPort: dns}]
---
apiVersion: v1
kind: Service
metadata: {name: public, namespace: shop}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  sessionAffinity: ClientIP
  ipFamilyPolicy: PreferDualStack
  selector: {app: web}
  ports: [{name: chosen, port: 80, nodePort: 30007}, {name: allocated, port: 443, targetPort: 8443}]
---
apiVersion: v1
kind: Service
metadata: {name: headless, namespace: shop}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: elsewhere, namespace: shop}
spec: {type: ExternalName, externalName: db.example.com}
---
apiVersion: v1
kind: Endpoints
metadata: {name: by-hand, namespace: aux}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 5432}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: bare, namespace: shop}
spec:
  tolerations: [{key: dedicated, operator: Exists}]
  containers: [{name: main, image: "shop/tool:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: pinned, namespace: shop}
spec:
  nodeName: node-1
  serviceAccountName: web
  priorityClassName: urgent
  enableServiceLinks: false
  volumes: [{name: kube-api-access-token, emptyDir: {}}]
  containers: [{name: main, image: shop/tool, volumeMounts: [{name: kube-api-access-token, mountPath: /token}]}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: tool, namespace: shop}
template:
  spec:
    containers:
    - {name: untagged, image: "registry.example.com:5000/tool"}
    - {name: latest, image: "tool:latest"}
    - {name: latest-kept, image: "tool:latest", imagePullPolicy: IfNotPresent}
    - {name: tagged-always, image: "tool:1", imagePullPolicy: Always}
    - {name: pinned, image: "tool@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: legacy, namespace: shop}
spec:
  template:
    metadata: {labels: {app: legacy}}
    spec: {containers: [{name: main, image: "shop/legacy:1"}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: any}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: manual, hostPath: {path: /srv/any}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: reserved}
spec:
  capacity: {storage: 2Gi}
  accessModes: [ReadWriteMany]
  storageClassName: reserved
  nfs: {server: nfs.example.com, path: /reserved}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: shop, name: chosen}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bound, namespace: shop}
spec: {accessModes: [ReadWriteOnce], storageClassName: manual, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: chosen, namespace: shop}
spec: {accessModes: [ReadWriteMany], storageClassName: reserved, volumeName: reserved, resources: {requests: {storage: 2Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: default-class, namespace: shop}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: no-class, namespace: shop}
spec: {accessModes: [ReadOnlyMany], storageClassName: "", resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: few, namespace: aux}
spec: {hard: {services: "3"}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: small, namespace: aux}
spec: {limits: [{type: Pod, max: {cpu: 500m}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      initContainers: [{name: init, image: "shop/init:1"}]
      containers:
      - name: web
        image: shop/web:1.0
        args: ["--port=80", "-v", "", "yes", "1e3"]
        ports: [{containerPort: 80}]
        env:
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        livenessProbe: {httpGet: {port: 80}}
        readinessProbe: {grpc: {port: 90}, periodSeconds: 1}
        startupProbe: {tcpSocket: {port: 80}}
        lifecycle: {preStop: {httpGet: {port: 80, path: /stop}}, postStart: {httpGet: {port: 80}}}
        securityContext: {}
      volumes:
      - {name: scratch, emptyDir: {}}
      - {name: config, configMap: {name: awkward}}
      - {name: secret, secret: {secretName: db}}
      - {name: private, secret: {secretName: db, defaultMode: 256}}
      - {name: host, hostPath: {path: /srv}}
      - name: about
        downwardAPI:
          items:
          - {path: name, fieldRef: {fieldPath: metadata.name}}
          - {path: cpu, resourceFieldRef: {containerName: web, resource: limits.cpu}}
      - name: projected
        projected:
          sources:
          - serviceAccountToken: {path: token}
          - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
      - name: ephemeral
        ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stopped, namespace: shop}
spec:
  replicas: 0
  revisionHistoryLimit: 0
  strategy: {rollingUpdate: {maxSurge: 0}}
  selector: {matchLabels: {app: stopped}}
  template:
    metadata: {labels: {app: stopped}}
    spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: "shop/web:1.0"}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: bare, namespace: shop}
spec:
  selector: {matchLabels: {app: bare}}
  template:
    metadata: {labels: {app: bare}}
    spec: {containers: [{name: main, image: "shop/web:1.0"}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: "shop/agent:1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: "shop/db:1"}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once, namespace: shop}
spec:
  template:
    metadata: {labels: {app: once}}
    spec: {restartPolicy: Never, containers: [{name: main, image: "shop/tool:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: queue, namespace: shop}
spec:
  parallelism: 1
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "shop/tool:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: manual, namespace: shop, labels: {tier: batch}}
spec:
  completions: 1
  parallelism: 2
  manualSelector: true
  selector: {matchLabels: {job-name: mine}}
  template:
    metadata: {labels: {job-name: mine}}
    spec: {restartPolicy: Never, containers: [{name: main, image: "shop/tool:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: yearly, namespace: shop}
spec:
  schedule: 0 0 1 1 *
  jobTemplate:
    spec:
      backoffLimit: 6
      template:
        spec: {restartPolicy: OnFailure, containers: [{name: main, image: "shop/tool:1"}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: stopped, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: stopped}
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: everything, namespace: shop}
spec: {maxUnavailable: 50%, selector: {}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: open, namespace: shop}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress: [{}, {ports: [{port: 80}]}]
  egress: [{to: [{namespaceSelector: {}}], ports: [{port: 53}]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: shop}
spec:
  ingressClassName: edge
  rules: [{host: "*.example.com", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge}
spec: {controller: example.com/edge}
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: extra}
spec: {cidrs: [10.200.0.0/28]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: Reader, namespace: shop}
rules: [{apiGroups: [""], resources: ["*"], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: shop}
rules: [{apiGroups: [apps], resources: [deployments], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ".git", namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: Reader}
subjects: [{kind: ServiceAccount, name: web, namespace: shop}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "shop:<part> \\ of * \"all\"? é"
  labels: {example.com/aggregate: "true"}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: aggregated}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {example.com/aggregate: "true"}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "con"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: aggregated}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "oidc:on call"}]
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.example.com}
spec: {}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: gold}
driverName: disks.example.com
parameters: {iops: "9000"}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: sandbox
overhead: {podFixed: {memory: 64Mi}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: unused}
webhooks:
- name: unused.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: shop, name: web}, caBundle: bWluZQ==}
  rules: [{apiGroups: [unused.example.com], apiVersions: ["*"], operations: [CREATE], resources: [things]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: unused}
webhooks:
- name: unused.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: {service: {namespace: shop, name: web}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: unused}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [unused.example.com], apiVersions: ["*"], operations: [CREATE], resources: [things]}]
    excludeResourceRules: [{apiGroups: [unused.example.com], apiVersions: ["*"], operations: [CREATE], resources: [others]}]
  validations: [{expression: "object.metadata.name != 'a: b'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: unused}
spec: {policyName: unused, validationActions: [Warn], matchResources: {}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: batch}
spec: {type: Limited, limited: {nominalConcurrencyShares: 5, lendablePercent: 10, limitResponse: {type: Reject}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: batch}
spec: {matchingPrecedence: 9500, priorityLevelConfiguration: {name: batch}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu, namespace: shop}
spec: {devices: {requests: [{name: all, exactly: {deviceClassName: gpu, allocationMode: All}}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu, namespace: shop}
spec:
  metadata: {labels: {device: gpu}}
  spec: {devices: {requests: [{name: all, exactly: {deviceClassName: gpu, allocationMode: All}}]}}
---
apiVersion: example.com/v1
kind: Gadget
metadata: {name: awkward, namespace: shop}
topLevel: {big: 9007199254740993, small: 1.5e-09, none: {}, list: [], nested: [[1, [true]], {"<<": "=", "": " "}]}
"y": "n"
spec: {status: kept, metadata: {uid: kept}}
---
apiVersion: example.com/v1
kind: Pool
metadata: {name: plain}
spec: {backup: {}, zones: [{name: a}, {name: b, weight: 0}]}
---
apiVersion: example.com/v1
kind: Pool
metadata: {name: tuned}
spec: {size: 4, limits: {cpu: "2"}}
---
apiVersion: example.com/v1
kind: Credential
metadata: {name: vault, namespace: shop}
spec: {pin: 1234, ratio: 0.5, enabled: true, words: [one, {name: two}], none: {}, text: "  a\nb\n", big: 9007199254740993, odd: ["\0\x7f\N", "on", "010", ""]}
extra: hidden
