# tideway invite prints the values for clusterName, hub and token.
clusterName: ""
hub:
  url: ""
  caPin: ""
token: ""
# A Secret with the token under the key "token", in place of the value above.
existingTokenSecret: ""

# What the hub may do on this cluster, through the agent.
access:
  # The only namespaces that the hub may read. If empty, the hub may read the whole cluster.
  namespaces: []
  secrets: false
  # Whether the hub may write what it may read. Holds need that.
  write: false
  # The namespaces whose ServiceAccounts the hub may impersonate to deliver releases. The namespaces must exist.
  deliver: []
  # Whether the hub may pin Flux's sources, and read Flux's objects and the objects that have health in every namespace, which a
  # Wavefront needs.
  wavefront: false
  # Custom resources whose health a Wavefront may read, as RESOURCE.GROUP or *.GROUP, in addition to those that the cluster
  # serves when Helm runs.
  wavefrontResources: []
  # API groups that the hub may read, in addition to the groups that the cluster serves when Helm runs.
  extraGroups: []

# The webhook that tells the hub who makes each change. It allows every write.
authors:
  enabled: false
  # The hub's sensitive types other than Secrets, as group/resource. The webhook does not receive them.
  sensitive: []
  # The agent's port. On GKE, the control plane may reach only the ports 443 and 10250 without a firewall rule.
  # On EKS Fargate, the kubelet has port 10250 at the Pod's address, so choose another.
  port: 10250
  # The URL at which the API server reaches that port, as https://host:port. If empty, it calls the agent's Service.
  url: ""

# An HTTP proxy through which the agent connects to the hub.
httpsProxy: ""

resources:
  requests:
    cpu: 10m
    memory: 64Mi

image:
  repository: tideway
  # Defaults to the appVersion of the chart.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

logLevel: info
extraArgs: []
extraEnv: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Set runAsUser to null on a platform that assigns the user ID itself.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile:
    type: RuntimeDefault
