{{- if and .Values.token (not .Values.existingTokenSecret) }}
apiVersion: v1
kind: Secret
metadata:
  name: tideway-agent-invite
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
    tideway.dev/agent: "true"
data:
  token: {{ b64enc .Values.token }}
{{- end }}
---
# The agent stores its key and certificate in this Secret.
apiVersion: v1
kind: Secret
metadata:
  name: tideway-agent-identity
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
    tideway.dev/agent: "true"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tideway-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  # The hub keeps one tunnel for each cluster, so two agents would keep replacing each other's tunnel.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "tideway.labels" . | nindent 6 }}
  template:
    metadata:
      annotations: {{ merge (dict "tideway.dev/invite" (sha256sum .Values.token | trunc 8)) .Values.podAnnotations | toJson }}
      labels: {{- include "tideway.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "tideway.pod" . | nindent 6 }}
      containers:
      - name: agent
        {{- include "tideway.container" . | nindent 8 }}
        args:
        - agent
        - {{ printf "--name=%s" (required "clusterName is missing: use the command that tideway invite prints" .Values.clusterName) | quote }}
        - {{ printf "--hub-url=%s" (required "hub.url is missing: use the command that tideway invite prints" .Values.hub.url) | quote }}
        - --ca-pin={{ .Values.hub.caPin }}
        - --log-level={{ .Values.logLevel }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - name: TIDEWAY_TOKEN
          valueFrom:
            secretKeyRef: {name: {{ .Values.existingTokenSecret | default "tideway-agent-invite" | quote }}, key: token, optional: true}
        {{- with .Values.httpsProxy }}
        - {name: HTTPS_PROXY, value: {{ quote . }}}
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: health, containerPort: 8081}
