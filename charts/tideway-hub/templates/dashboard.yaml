{{- define "tideway.dashboardArgs" }}
- --dashboard-bind-address=:8082
- {{ printf "--dashboard-session-lifetime=%s" .sessionLifetime | quote }}
{{- with .url }}
- {{ printf "--dashboard-url=%s" . | quote }}
{{- end }}
{{- if .certificateSecret }}
- --dashboard-cert-dir=/dashboard-certificate
{{- end }}
{{- if .oidc.issuerURL }}
{{- $_ := required "dashboard.url must say how browsers reach the dashboard" .url }}
{{- with .oidc }}
{{- range $flag, $value := dict "issuer-url" .issuerURL "client-id" (required "dashboard.oidc.clientID must name the client" .clientID) "scopes" (join "," .scopes)
  "username-claim" .usernameClaim "username-prefix" .usernamePrefix "groups-claim" .groupsClaim "groups-prefix" .groupsPrefix }}
- {{ printf "--oidc-%s=%s" $flag $value | quote }}
{{- end }}
{{- if .caSecret }}
- --oidc-ca-file=/oidc-ca/ca.crt
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.dashboard.enabled }}
# This Service selects the Pods of all shards, because every replica serves the dashboard for the whole fleet.
apiVersion: v1
kind: Service
metadata:
  name: tideway-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  selector: {{- include "tideway.labels" . | nindent 4 }}
  ports:
  - {name: dashboard, port: 8082, targetPort: dashboard}
{{- with .Values.dashboard.ingress }}
{{- if .enabled }}
{{- $host := (required "dashboard.url must say how browsers reach the dashboard" $.Values.dashboard.url | urlParse).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: tideway-dashboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "tideway.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
  - {hosts: [{{ quote $host }}]{{ with .tlsSecret }}, secretName: {{ quote . }}{{ end }}}
  rules:
  - host: {{ quote $host }}
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: tideway-dashboard, port: {name: dashboard}}}}
{{- end }}
{{- end }}
{{- end }}
