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
{{- if .Values.webhook.enabled }}
---
# The hub fills in the webhook's caBundle.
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
