{{- /* No role here can write a ClusterProvider, a ClusterPolicy, a ClusterWatchRule or a Wavefront: approval and policy stay with cluster admins. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-view
  labels: {{- include "tideway.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: {{ quote .Values.rbac.aggregate }}
rules:
- {apiGroups: [tideway.dev], resources: [gitproviders, gittargets, fleettargets, watchrules, commitrequests, modulereleases, releases, bundlereleases, blueprints, releaseapprovals], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-edit
  labels: {{- include "tideway.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: {{ quote .Values.rbac.aggregate }}
rules:
- apiGroups: [tideway.dev]
  resources: [gitproviders, gittargets, fleettargets, watchrules, commitrequests, modulereleases, releases, bundlereleases, blueprints]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
# Whoever may edit a release may neither approve it, nor delete a rejection.
- {apiGroups: [tideway.dev], resources: [releaseapprovals], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-fleet-view
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
{{- /* The kinds are listed because a wildcard would also grant gittargets/content. */}}
{{- range include "tideway.kinds" . | splitList " " }}
- {apiGroups: [tideway.dev], resources: [{{ . }}, {{ . }}/status], verbs: [get, list, watch]}
{{- end }}
# The Leases show whether the hub is still running.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [tideway-default{{ range .Values.shards }}, tideway-{{ . }}{{ end }}]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-content
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [tideway.dev], resources: [gittargets/content], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-approver
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [tideway.dev], resources: [wavefronts, rolloutapprovals], verbs: [get, list, watch]}
- {apiGroups: [tideway.dev], resources: [rolloutapprovals], verbs: [create]}
---
# Bind this role in a namespace. It is part of no other role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-release-approver
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [tideway.dev], resources: [bundlereleases, blueprints, releaseapprovals], verbs: [get, list, watch]}
- {apiGroups: [tideway.dev], resources: [releaseapprovals], verbs: [create]}
