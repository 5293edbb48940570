{{- $secrets := dict "certificate" .Values.ingress.certificateSecret "dashboard-certificate" .Values.dashboard.certificateSecret "oidc-ca" .Values.dashboard.oidc.caSecret }}
{{- range $shard := prepend .Values.shards "default" | uniq }}
{{- $name := eq $shard "default" | ternary "tideway-hub" (printf "tideway-hub-%s" $shard) }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "tideway.labels" . | nindent 6 }}
      tideway.dev/shard: {{ quote $shard }}
  template:
    metadata:
      annotations: {{ toJson .Values.podAnnotations }}
      labels: {{- include "tideway.labels" . | nindent 8 }}
        tideway.dev/shard: {{ quote $shard }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "tideway.pod" . | nindent 6 }}
      # On shutdown, the hub spends up to 20 seconds pushing its pending changes.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {tideway.dev/shard: {{ quote $shard }}}
      containers:
      - name: hub
        {{- include "tideway.container" . | nindent 8 }}
        args:
        - hub
        - --leader-elect
        - --shard={{ $shard }}
        - --data-dir=/data
        - --log-level={{ .Values.logLevel }}
        {{- with .Values.additionalSensitiveResources }}
        - {{ printf "--additional-sensitive-resources=%s" (join "," .) | quote }}
        {{- end }}
        {{- with .Values.defaultKnownHostsConfigMap }}
        - {{ printf "--default-known-hosts-configmap=%s" . | quote }}
        {{- end }}
        {{- with .Values.delivery.defaultServiceAccount }}
        - {{ printf "--default-service-account=%s" . | quote }}
        {{- end }}
        {{- with .Values.delivery.cueRegistry }}
        - {{ printf "--cue-registry=%s" . | quote }}
        {{- end }}
        {{- if .Values.ingress.enabled }}
        - --ingress-bind-address=:9443
        - {{ printf "--ingress-url=%s" (required "ingress.url must say how the spokes reach the ingress" .Values.ingress.url) | quote }}
        - {{ printf "--agent-image=%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        {{- if .Values.ingress.certificateSecret }}
        - --ingress-cert-dir=/certificate
        {{- end }}
        {{- end }}
        {{- if .Values.webhook.enabled }}
        - --webhook-bind-address=:9444
        {{- end }}
        {{- if .Values.dashboard.enabled }}
        {{- include "tideway.dashboardArgs" .Values.dashboard | trim | nindent 8 }}
        {{- end }}
        {{- range $flag, $config := dict "cluster-api" .Values.clusterAPI "cluster-profile" .Values.clusterProfile }}
        {{- if $config.enabled }}
        - {{ printf "--%s=%s" $flag (omit $config "enabled" | toJson) | quote }}
        {{- end }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        {{- with include "tideway.goMemoryLimit" . }}
        - {name: GOMEMLIMIT, value: {{ quote . }}}
        {{- end }}
        {{- with .Values.dashboard.oidc.secretName }}
        - {name: OIDC_CLIENT_SECRET, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: clientSecret}}}
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        {{- if .Values.ingress.enabled }}
        - {name: ingress, containerPort: 9443}
        {{- end }}
        {{- if .Values.webhook.enabled }}
        - {name: webhook, containerPort: 9444}
        {{- end }}
        {{- if .Values.dashboard.enabled }}
        - {name: dashboard, containerPort: 8082}
        {{- end }}
        volumeMounts:
        - {name: data, mountPath: /data}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $name }}, mountPath: /{{ $name }}, readOnly: true}
        {{- end }}
        {{- end }}
      volumes:
      - {name: data, emptyDir: {}}
      {{- range $name, $secret := $secrets }}
      {{- if $secret }}
      - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}}}
      {{- end }}
      {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "tideway.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tideway.labels" . | nindent 6 }}
      tideway.dev/shard: {{ quote $shard }}
{{- end }}
{{- end }}
{{- end }}
