apiVersion: v1
kind: ConfigMap
metadata:
  name: by-helm
data:
  {{- toYaml .Values.settings | nindent 2 }}
---
# The password is generated once, and then read back from the cluster.
apiVersion: v1
kind: Secret
metadata:
  name: store
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) (lookup "v1" "Secret" .Release.Namespace "store") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: store
spec:
  selector:
    matchLabels: {app: store}
  template:
    metadata:
      labels: {app: store}
    spec:
      containers:
      - name: store
        image: store:{{ .Values.settings.tag }}
        env:
        {{- range $name, $value := .Values.settings }}
        - {name: {{ $name }}, value: {{ quote $value }}}
        {{- end }}
