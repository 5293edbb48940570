{{- /* An upgrade with --reuse-values brings no defaults for the values that an earlier chart did not have. */}}
{{- $authors := .Values.authors | default dict }}
{{- $webhookPort := $authors.port | default 10250 | int }}
{{- $annotations := dict "tideway.dev/invite" (sha256sum .Values.token | trunc 8) }}
{{- if $authors.enabled }}
{{- /* The webhook keeps its token and its certificate until the invite or its URL changes, or its Secret is deleted. */}}
{{- $issuedFor := print .Values.token $authors.url | sha256sum | b64enc }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace "tideway-agent-webhook").data | default dict }}
{{- if ne (get $data "issuedFor") $issuedFor }}
{{- $host := (urlParse ($authors.url | default (printf "https://tideway-agent.%s.svc" .Release.Namespace))).hostname }}
{{- $isIP := regexMatch "^[0-9.]+$|:" $host }}
{{- $certificate := genSelfSignedCert "tideway-agent" (ternary (list $host) list $isIP) (ternary list (list $host) $isIP) 10950 }}
{{- $data = dict "issuedFor" $issuedFor "token" (randAlphaNum 32 | lower | b64enc) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
{{- $_ := set $annotations "tideway.dev/webhook" (get $data "tls.crt" | sha256sum | trunc 8) }}
{{- include "tideway.authors" (list . $data) }}
{{- end }}
{{- if and .Values.token (not .Values.existingTokenSecret) }}
---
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
      annotations: {{ merge $annotations .Values.podAnnotations | toJson }}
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
        {{- if $authors.enabled }}
        - --webhook-bind-address=:{{ $webhookPort }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - name: TIDEWAY_TOKEN
          valueFrom:
            secretKeyRef: {name: {{ .Values.existingTokenSecret | default "tideway-agent-invite" | quote }}, key: token, optional: true}
        {{- if $authors.enabled }}
        {{- range $name, $key := dict "TOKEN" "token" "CERTIFICATE" "tls.crt" "KEY" "tls.key" }}
        - {name: TIDEWAY_WEBHOOK_{{ $name }}, valueFrom: {secretKeyRef: {name: tideway-agent-webhook, key: {{ $key }}}}}
        {{- end }}
        {{- end }}
        {{- with .Values.httpsProxy }}
        - {name: HTTPS_PROXY, value: {{ quote . }}}
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: health, containerPort: 8081}
        {{- if $authors.enabled }}
        - {name: webhook, containerPort: {{ $webhookPort }}}
        {{- end }}
