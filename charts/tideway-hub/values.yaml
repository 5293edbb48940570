# The number of replicas of each shard. One replica leads, and the others stand by.
replicas: 1
# The names of shards in addition to the default shard. Each shard runs the clusters whose label tideway.dev/shard has its name.
shards: []

crds:
  install: true

# The hub's endpoint for agents, admission reviews and audit events. Expose it without terminating its TLS.
ingress:
  enabled: false
  # The URL at which the spokes reach the endpoint, as https://host or https://host:port.
  url: ""
  # A Secret with tls.crt, tls.key and optionally ca.crt. If empty, the hub signs a certificate with its own CA.
  certificateSecret: ""
  service:
    type: ClusterIP
    port: 443
    annotations: {}
  # Creates an Ingress for the host in ingress.url. The Ingress controller must pass TLS through.
  passthrough:
    enabled: false
    className: ""
    annotations: {}

# The read-only dashboard and its API. Nothing is shown without a login.
dashboard:
  enabled: true
  # The URL at which browsers reach the dashboard, as https://host or https://host:port. Required for OIDC and for the Ingress.
  url: ""
  # A Secret with tls.crt and tls.key. If empty, the Pods serve plain HTTP.
  certificateSecret: ""
  sessionLifetime: 12h
  # Creates an Ingress for the host in dashboard.url.
  ingress:
    enabled: false
    className: ""
    annotations: {}
    tlsSecret: ""
  oidc:
    # The OIDC issuer. If empty, people sign in with a Kubernetes token.
    issuerURL: ""
    clientID: ""
    # A Secret with the key clientSecret. Leave it empty for a public client.
    secretName: ""
    # A Secret with the issuer's CA in ca.crt. If empty, the system's CAs are trusted.
    caSecret: ""
    scopes: [email, profile]
    usernameClaim: email
    usernamePrefix: "oidc:"
    groupsClaim: groups
    groupsPrefix: "oidc:"

# An admission webhook that records who has created a CommitRequest, and fills in spec.givenBy of an approval.
webhook:
  enabled: true
  # Only for a hub that runs outside the cluster: https:// followed by the hub's --webhook-bind-address.
  url: ""

# Lets the hub read its own cluster, and creates the ClusterProvider "default" for that.
hubCluster:
  enabled: false
  secrets: false
  # The initial policy of that ClusterProvider: allowedNamespaces, allowSourceNamespaceOverride and grants.
  policy: {}

# Registers clusters automatically from Cluster API's Clusters, or from ClusterProfiles. Each of the two sections also takes
# selector, namespaces, copyLabels, secretName and template.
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
  # The namespaces in which the hub may read the Secrets and ConfigMaps that tenants refer to. If empty, all namespaces.
  tenantNamespaces: []
  # Lets the hub create Secrets in those namespaces, which generateWhenMissing needs.
  generateKeys: true
  # Adds Tideway's namespaced kinds to the built-in roles view, edit and admin.
  aggregate: true

# Types to treat like Secrets, as [group/]resource.
additionalSensitiveResources: []
defaultKnownHostsConfigMap: ""

delivery:
  # The ServiceAccount for releases that do not set spec.serviceAccountName.
  defaultServiceAccount: ""
  # The registry for modules that are given by path, and for dependencies, in the syntax of CUE_REGISTRY. If empty, CUE's central
  # registry.
  cueRegistry: ""

serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # The URL at which you publish docs/alerts.md. Each alert then links to its entry there.
  runbookURL: ""
# Creates a ConfigMap with a dashboard for Grafana's sidecar to load.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
networkPolicy:
  enabled: false
  # The NetworkPolicy peers that may scrape the metrics. If empty, no peer may.
  metricsFrom: []
  # The NetworkPolicy peers that may reach the dashboard. If empty, only a port-forward can reach it.
  dashboardFrom: []
podDisruptionBudget:
  enabled: false

# GOMEMLIMIT follows limits.memory. Near that limit the hub starts no more clusters, so raise it for a large fleet.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 2Gi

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
