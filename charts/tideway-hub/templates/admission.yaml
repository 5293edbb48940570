{{- /* A name that is given is never replaced, so a wrong name is refused whether or not the hub is running. */}}
{{- define "tideway.approvalsWithoutName" -}}
matchConditions:
- name: without-a-name
  expression: has(object.spec) && (!has(object.spec.givenBy) || object.spec.givenBy == "")
- name: not-restored
  expression: '!has(object.metadata.annotations) || !("tideway.dev/restored" in object.metadata.annotations)'
{{- end }}
# With this policy, the API server refuses a CommitRequest that names another user as its creator, even while the hub is not
# running.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tideway-commit-requests
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [tideway.dev], apiVersions: ["*"], resources: [commitrequests], operations: [CREATE]}
  validations:
  - expression: '!has(object.spec.requestedBy) || object.spec.requestedBy == request.userInfo.username'
    message: spec.requestedBy must be your own username, or left out
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tideway-commit-requests
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  policyName: tideway-commit-requests
  validationActions: [Deny]
---
# With this policy, a new approval always names its creator, even while the hub is not running. The only exception is an
# approval from a backup, and only for a user who could remove this policy anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tideway-approvals
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [tideway.dev], apiVersions: ["*"], resources: [rolloutapprovals, releaseapprovals], operations: [CREATE]}
  variables:
  - name: restored
    expression: >-
      has(object.metadata.annotations) && "tideway.dev/restored" in object.metadata.annotations &&
      authorizer.group("admissionregistration.k8s.io").resource("validatingadmissionpolicybindings").name("tideway-approvals").check("delete").allowed()
  validations:
  - expression: has(object.spec.givenBy) && object.spec.givenBy == request.userInfo.username || variables.restored
    messageExpression: >-
      "spec.givenBy must be your own username: set it to " + request.userInfo.username + ", or use tideway rollout, which fills it in; " +
      "a cluster admin restores an approval from a backup by giving it the annotation tideway.dev/restored"
    message: "spec.givenBy must be your own username: see kubectl auth whoami"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tideway-approvals
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  policyName: tideway-approvals
  validationActions: [Deny]
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}
---
# With this policy, the API server fills in spec.givenBy itself. An older API server leaves that to the hub's webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: tideway-approvals
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {apiGroups: [tideway.dev], apiVersions: ["*"], resources: [rolloutapprovals, releaseapprovals], operations: [CREATE]}
  {{- include "tideway.approvalsWithoutName" . | nindent 2 }}
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: '[JSONPatch{op: "add", path: "/spec/givenBy", value: request.userInfo.username}]'
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: tideway-approvals
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  policyName: tideway-approvals
{{- end }}
{{- if .Values.webhook.enabled }}
---
# The hub fills in the webhooks' caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: tideway-commit-requests
  labels: {{- include "tideway.labels" . | nindent 4 }}
webhooks:
- name: requester.tideway.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  rules:
  - {apiGroups: [tideway.dev], apiVersions: ["*"], resources: [commitrequests], operations: [CREATE]}
  clientConfig:
    {{- with .Values.webhook.url }}
    url: {{ printf "%s/requester" . | quote }}
    {{- else }}
    service: {name: tideway-hub-webhook, namespace: {{ quote .Release.Namespace }}, path: /requester}
    {{- end }}
- name: approver.tideway.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  rules:
  - {apiGroups: [tideway.dev], apiVersions: ["*"], resources: [rolloutapprovals, releaseapprovals], operations: [CREATE]}
  {{- include "tideway.approvalsWithoutName" . | nindent 2 }}
  clientConfig:
    {{- with .Values.webhook.url }}
    url: {{ printf "%s/approver" . | quote }}
    {{- else }}
    service: {name: tideway-hub-webhook, namespace: {{ quote .Release.Namespace }}, path: /approver}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: tideway-hub-webhook
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  selector: {{- include "tideway.labels" . | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
# Stop the hub from changing the rules of its webhook. With wider rules, the webhook could rewrite any object.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tideway-hub-webhook
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [admissionregistration.k8s.io], apiVersions: ["*"], resources: [mutatingwebhookconfigurations], operations: [UPDATE]}
  matchConditions:
  - name: by-the-hub
    expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:tideway-hub"
  validations:
  - expression: object.webhooks.map(w, w.rules) == oldObject.webhooks.map(w, w.rules)
    message: Tideway's hub may not change what its webhook applies to
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tideway-hub-webhook
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  policyName: tideway-hub-webhook
  validationActions: [Deny]
{{- end }}
