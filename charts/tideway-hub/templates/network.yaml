apiVersion: v1
kind: Service
metadata:
  name: tideway-hub-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  selector: {{- include "tideway.labels" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.ingress.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: tideway-hub-ingress
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.ingress.service.annotations }}
spec:
  type: {{ .Values.ingress.service.type }}
  selector: {{- include "tideway.labels" . | nindent 4 }}
  ports:
  - {name: ingress, port: {{ .Values.ingress.service.port }}, targetPort: ingress}
{{- if .Values.ingress.passthrough.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: tideway-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.ingress.passthrough.annotations }}
spec:
  {{- with .Values.ingress.passthrough.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  rules:
  - host: {{ (urlParse .Values.ingress.url).hostname | quote }}
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: tideway-hub-ingress, port: {name: ingress}}}}
{{- end }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
# The hub connects to spokes and Git hosts at any address, so this policy limits only incoming traffic.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tideway-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tideway.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: health}{{ if .Values.ingress.enabled }}, {port: ingress}{{ end }}{{ if .Values.webhook.enabled }}, {port: webhook}{{ end }}]
  {{- with .Values.networkPolicy.metricsFrom }}
  - {ports: [{port: metrics}], from: {{ toJson . }}}
  {{- end }}
  {{- with .Values.networkPolicy.dashboardFrom }}
  - {ports: [{port: dashboard}], from: {{ toJson . }}}
  {{- end }}
{{- end }}
