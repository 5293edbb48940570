apiVersion: v1
kind: ServiceAccount
metadata:
  name: tideway-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tideway-agent-identity
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [tideway-agent-identity], verbs: [get, update]}
{{- include "tideway.binding" (list . .Release.Namespace "Role" "tideway-agent-identity") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-agent-identity
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
{{- include "tideway.binding" (list . "" "ClusterRole" "tideway-agent-identity") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-agent
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
{{- include "tideway.accessRules" (list . .Values.access) }}
{{- range .Values.access.namespaces | default (list "") | uniq }}
{{- include "tideway.binding" (list $ . "ClusterRole" "tideway-agent") }}
{{- end }}
{{- if .Values.access.deliver }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tideway-agent-inventory
  namespace: tideway-system
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [get, create, update, delete]}
{{- include "tideway.binding" (list . "tideway-system" "Role" "tideway-agent-inventory") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-agent-deliver
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get, impersonate]}
{{- range .Values.access.deliver | uniq }}
{{- include "tideway.binding" (list $ . "ClusterRole" "tideway-agent-deliver") }}
{{- end }}
{{- end }}
{{- if .Values.access.wavefront }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-agent-wavefront
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list, watch]}
- {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories], verbs: [get, list, watch, patch]}
{{- include "tideway.binding" (list . "" "ClusterRole" "tideway-agent-wavefront") }}
{{- end }}
