{{- define "tideway.kinds" }}clusterproviders clusterpolicies gitproviders gittargets fleettargets watchrules clusterwatchrules commitrequests modulereleases releases bundlereleases blueprints wavefronts rolloutapprovals releaseapprovals{{ end }}
{{- $kinds := include "tideway.kinds" . | splitList " " }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tideway-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-hub
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [tideway.dev], resources: {{ toJson $kinds }}, verbs: [get, list, watch]}
- {apiGroups: [tideway.dev], resources: [{{ join "/status, " $kinds }}/status], verbs: [patch]}
# The objects that a FleetTarget creates for each cluster.
- {apiGroups: [tideway.dev], resources: [gittargets, watchrules, clusterwatchrules], verbs: [create, update, delete]}
# For setting finalizers, and for the objects that a BundleRelease, a Release or a Blueprint creates.
- {apiGroups: [tideway.dev], resources: [modulereleases, bundlereleases, blueprints], verbs: [create, update, patch, delete]}
- {apiGroups: [tideway.dev], resources: [gittargets, releases, wavefronts], verbs: [patch]}
- {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories, buckets], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
# To tell the deletion of a release from the deletion of its whole kind, which must leave the clusters as they are.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [modulereleases.tideway.dev, releases.tideway.dev, bundlereleases.tideway.dev, blueprints.tideway.dev, wavefronts.tideway.dev]
  verbs: [get]
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [tideway.dev], resources: [commitrequests], verbs: [delete]}
{{- if .Values.dashboard.enabled }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}
{{- if .Values.webhook.enabled }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [tideway-commit-requests]
  verbs: [get]
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [tideway-commit-requests], verbs: [get, update]}
{{- end }}
{{- if or .Values.clusterAPI.enabled .Values.clusterProfile.enabled }}
- {apiGroups: [tideway.dev], resources: [clusterproviders], verbs: [create, update, delete]}
{{- end }}
{{- if .Values.clusterAPI.enabled }}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch]}
{{- end }}
{{- if .Values.clusterProfile.enabled }}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch]}
{{- end }}
{{- if .Values.hubCluster.enabled }}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
{{- include "tideway.accessRules" (list . .Values.hubCluster) }}
{{- end }}
{{- include "tideway.binding" (list . "" "ClusterRole" "tideway-hub") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tideway-hub-tenants
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets, configmaps], verbs: [get]}
{{- if .Values.rbac.generateKeys }}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
{{- end }}
{{- range .Values.rbac.tenantNamespaces | default (list "") }}
{{- include "tideway.binding" (list $ . "ClusterRole" "tideway-hub-tenants") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tideway-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [tideway-ingress], verbs: [update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
{{- include "tideway.binding" (list . .Release.Namespace "Role" "tideway-hub") }}
{{- if .Values.rbac.generateKeys }}
---
# Limit the hub to creating Opaque Secrets. By creating and reading a Secret of the ServiceAccount token type, it could otherwise
# get the token of any ServiceAccount in that namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tideway-hub
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}
  matchConditions:
  - name: by-the-hub
    expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:tideway-hub"
  validations:
  - expression: object.type == "Opaque"
    message: Tideway's hub creates only Opaque Secrets
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tideway-hub
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  policyName: tideway-hub
  validationActions: [Deny]
{{- end }}
