{{- /*
These objects need Tideway's CRDs to be installed first, so they are Helm hooks. An uninstall does not delete hooks.
Helm replaces a hook by deleting it, so each object is rendered only while it is missing. After that, the user owns it.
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
