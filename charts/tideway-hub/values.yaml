# Replicas of each shard. One leads, and the others stand by.
replicas: 1
# Shards beside the default one. Each runs the clusters whose label tideway.dev/shard names it.
shards: []

crds:
  install: true

# Where agents connect and audit events arrive. It has to be exposed with its TLS intact.
ingress:
  enabled: false
  # How the spokes reach it, as https://host or https://host:port.
  url: ""
  # A Secret with tls.crt, tls.key and perhaps ca.crt. Without one, the hub's own CA signs.
  certificateSecret: ""
  service:
    type: ClusterIP
    port: 443
    annotations: {}
  # An Ingress for the host in url. Its controller has to pass TLS through.
  passthrough:
    enabled: false
    className: ""
    annotations: {}

# The read-only dashboard and its API. Nothing is shown without a login.
dashboard:
  enabled: true
  # How browsers reach it, as https://host or https://host:port. OIDC and the Ingress need it.
  url: ""
  # A Secret with tls.crt and tls.key. Without one, the Pods serve plain HTTP.
  certificateSecret: ""
  sessionLifetime: 12h
  # An Ingress for the host in url.
  ingress:
    enabled: false
    className: ""
    annotations: {}
    tlsSecret: ""
  oidc:
    # Empty: people sign in with a token.
    issuerURL: ""
    clientID: ""
    # A Secret with the key clientSecret. A public client has none.
    secretName: ""
    # A Secret with ca.crt. Without one, the system's CAs are trusted.
    caSecret: ""
    scopes: [email, profile]
    usernameClaim: email
    usernamePrefix: "oidc:"
    groupsClaim: groups
    groupsPrefix: "oidc:"

# Records who has created a CommitRequest.
webhook:
  enabled: true
  # For a hub that runs outside the cluster: https:// and its --webhook-bind-address.
  url: ""

# Lets the hub read its own cluster, and creates the ClusterProvider "default" for that.
hubCluster:
  enabled: false
  secrets: false
  # The policy that the provider starts with: allowedNamespaces, allowSourceNamespaceOverride and grants.
  policy: {}

# Each takes selector, namespaces, copyLabels, secretName and template.
clusterAPI:
  enabled: false
clusterProfile:
  enabled: false

# Creates a GitProvider, a FleetTarget and a ClusterPolicy, all named "quickstart", that mirror every cluster.
quickstart:
  enabled: false
  url: ""
  branch: main
  path: clusters/{cluster}
  # A Secret in the hub's namespace with the repository's credentials.
  secretName: git

rbac:
  # The namespaces in which the hub may read the Secrets and ConfigMaps that tenants name. Empty: all.
  tenantNamespaces: []
  # Lets it create a Secret there, for generateWhenMissing.
  generateKeys: true
  # Adds the namespaced kinds to the roles view, edit and admin.
  aggregate: true

# Types to treat like Secrets, as [group/]resource.
additionalSensitiveResources: []
defaultKnownHostsConfigMap: ""

delivery:
  # The ServiceAccount of a release that names none.
  defaultServiceAccount: ""
  # Where modules with a path, and dependencies, come from; as CUE_REGISTRY. Empty: the central registry.
  cueRegistry: ""

serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where you publish docs/alerts.md. Each alert then links to its entry.
  runbookURL: ""
# A ConfigMap for Grafana's sidecar.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
networkPolicy:
  enabled: false
  # Peers that may scrape the metrics. Empty: none.
  metricsFrom: []
  # Peers that may reach the dashboard. Empty: only a port-forward does.
  dashboardFrom: []
podDisruptionBudget:
  enabled: false

resources:
  requests:
    cpu: 100m
    memory: 256Mi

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
