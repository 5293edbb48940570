{{- /* Helm never upgrades what is in crds/, so the definitions are templates that it keeps. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{ $.Files.Get $path | replace "\n  annotations:\n" "\n  annotations:\n    helm.sh/resource-policy: keep\n" }}
{{- end }}
{{- end }}
