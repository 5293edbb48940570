{{- /* Helm never upgrades the files in crds/, so the CRDs are templates. The resource policy "keep" stops an uninstall from deleting them. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{ $.Files.Get $path | replace "\n  annotations:\n" "\n  annotations:\n    helm.sh/resource-policy: keep\n" }}
{{- end }}
{{- end }}
