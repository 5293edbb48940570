{{- define "tideway.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The Pod fields for the restricted Pod Security Standard and for scheduling. */}}
{{- define "tideway.pod" -}}
serviceAccountName: {{ .Chart.Name }}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tideway.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
livenessProbe:
  httpGet: {path: /healthz, port: health}
readinessProbe:
  httpGet: {path: /readyz, port: health}
{{- end }}

{{/* Binds a role to the chart's ServiceAccount. Takes a list: the root context, the namespace ("" for cluster-wide), the role's kind and its name. */}}
{{- define "tideway.binding" -}}
{{- $root := index . 0 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if index . 1 }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ index . 3 }}
  {{- with index . 1 }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "tideway.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ index . 3 }}}
subjects:
- {kind: ServiceAccount, namespace: {{ quote $root.Release.Namespace }}, name: {{ $root.Chart.Name }}}
{{- end }}

{{/*
The RBAC rules for reading a cluster. Takes a list: the root context and {secrets, write, extraGroups}.
RBAC cannot say "everything but Secrets", so unless secrets is set, the rules list the API groups one by one.
Read-only rules leave out "get": a mirror does not need it, and it would allow subresources such as nodes/proxy.
*/}}
{{- define "tideway.accessRules" -}}
{{- $access := index . 1 }}
{{- $verbs := list "list" "watch" }}
{{- if $access.write }}{{ $verbs = concat $verbs (list "get" "create" "update" "patch" "delete") }}{{ end }}
{{- if $access.secrets }}
- {apiGroups: ["*"], resources: ["*"], verbs: {{ toJson $verbs }}}
{{- else }}
{{- $groups := $access.extraGroups | default list }}
{{- range (index . 0).Capabilities.APIVersions }}
{{- if and (contains "/" .) (not (hasPrefix "v1/" .)) }}{{ $groups = append $groups (first (splitList "/" .)) }}{{ end }}
{{- end }}
- apiGroups: [""]
  resources: [configmaps, endpoints, events, limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods,
    podtemplates, replicationcontrollers, resourcequotas, serviceaccounts, services]
  verbs: {{ toJson $verbs }}
- {apiGroups: {{ $groups | uniq | sortAlpha | toJson }}, resources: ["*"], verbs: {{ toJson $verbs }}}
{{- end }}
{{- end }}
