# tideway invite prints these.
clusterName: ""
hub:
  url: ""
  caPin: ""
token: ""
# A Secret with the token under the key "token", in place of the value above.
existingTokenSecret: ""

# What the hub may do here.
access:
  # The only namespaces that it may read. Empty: the whole cluster.
  namespaces: []
  secrets: false
  write: false
  # The namespaces whose ServiceAccounts it may act as, to deliver releases. They have to exist.
  deliver: []
  # Whether it may follow Flux, and pin its GitRepositories.
  wavefront: false
  # API groups to add to those that the cluster serves when Helm runs.
  extraGroups: []

# An HTTP proxy for the way to the hub.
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
# Set runAsUser to null where the platform assigns one.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile:
    type: RuntimeDefault
