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
- {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories], verbs: [get, list, watch, patch]}
- {apiGroups: [source.toolkit.fluxcd.io], resources: [buckets, externalartifacts, helmcharts, helmrepositories], verbs: [list, watch]}
- {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list, watch]}
- {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list, watch]}
- {apiGroups: [image.toolkit.fluxcd.io], resources: [imagepolicies, imagerepositories, imageupdateautomations], verbs: [list, watch]}
- {apiGroups: [notification.toolkit.fluxcd.io], resources: [receivers], verbs: [list, watch]}
- {apiGroups: [""], resources: [persistentvolumeclaims, pods, replicationcontrollers, services], verbs: [list, watch]}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
{{- /* A custom kind has health if it has a status subresource. The name of a definition is RESOURCE.GROUP. */}}
{{- $custom := .Values.access.wavefrontResources | default list }}
{{- range $definition := (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "").items }}
{{- range $definition.spec.versions }}
{{- if hasKey (.subresources | default dict) "status" }}{{ $custom = append $custom $definition.metadata.name }}{{ end }}
{{- end }}
{{- end }}
{{- range $custom | uniq | sortAlpha }}
{{- $name := splitn "." 2 . }}
- {apiGroups: [{{ quote $name._1 }}], resources: [{{ quote $name._0 }}], verbs: [list, watch]}
{{- end }}
{{- include "tideway.binding" (list . "" "ClusterRole" "tideway-agent-wavefront") }}
{{- end }}
