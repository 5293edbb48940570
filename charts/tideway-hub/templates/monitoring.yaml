{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tideway-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "tideway.labels" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
  # honorLabels keeps the metrics' own label "namespace", which Prometheus would otherwise rename.
  - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- $file := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- with $page := .Values.prometheusRule.runbookURL }}
{{- range (first $file.groups).rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $page (lower .alert)) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tideway-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- toYaml $file | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tideway-grafana
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
    {{- with .Values.grafanaDashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  tideway.json: {{ .Files.Get "monitoring/grafana.json" | toJson }}
{{- end }}
