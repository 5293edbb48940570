{{- /*
These need the definitions, so they are hooks, which an uninstall leaves. Helm replaces a hook by deleting it,
so each is created only while it is missing, and is the user's from then on.
*/}}
{{- define "tideway.objects" }}
{{- if .Values.hubCluster.enabled }}
- kind: ClusterProvider
  metadata: {name: default}
  spec: {{ merge (dict "inCluster" dict) .Values.hubCluster.policy | toJson }}
{{- end }}
{{- if .Values.quickstart.enabled }}
- kind: ClusterPolicy
  metadata: {name: quickstart}
  spec:
    clusterSelector: {}
    grants:
    - {namespaces: {names: [{{ quote .Release.Namespace }}]}, sourceNamespaces: {selector: {}}, clusterScoped: true}
- kind: GitProvider
  metadata: {name: quickstart, namespace: {{ quote .Release.Namespace }}}
  spec:
    url: {{ required "quickstart.url must be the URL of a Git repository" .Values.quickstart.url | quote }}
    secretRef: {name: {{ quote .Values.quickstart.secretName }}}
    allowedBranches: [{{ quote .Values.quickstart.branch }}]
- kind: FleetTarget
  metadata: {name: quickstart, namespace: {{ quote .Release.Namespace }}}
  spec:
    clusterSelector: {}
    template:
      providerRef: {name: quickstart}
      branch: {{ quote .Values.quickstart.branch }}
      path: {{ quote .Values.quickstart.path }}
    rules: [{resources: ["*"]}]
    clusterRules: [{resources: ["*"]}]
{{- end }}
{{- end }}

{{- range include "tideway.objects" . | fromYamlArray }}
{{- $served := $.Capabilities.APIVersions.Has (printf "tideway.dev/v1alpha1/%s" .kind) }}
{{- if not (and $served (lookup "tideway.dev/v1alpha1" .kind (.metadata.namespace | default "") .metadata.name)) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/hook" "post-install,post-upgrade") }}
---
apiVersion: tideway.dev/v1alpha1
{{ toYaml . }}
{{- end }}
{{- end }}
