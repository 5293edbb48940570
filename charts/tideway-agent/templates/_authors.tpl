{{/*
The Secret and the ValidatingWebhookConfiguration of the webhook for authors. Takes a list: the root context and the Secret's data.
cmd/tideway/internal/register/webhook.go describes the same webhook for a joined cluster.
*/}}
{{- define "tideway.authors" -}}
{{- $root := index . 0 }}
{{- $data := index . 1 }}
{{- $authors := $root.Values.authors }}
{{- $namespaces := $root.Values.access.namespaces }}
{{- if semverCompare "<1.28.0-0" $root.Capabilities.KubeVersion.Version }}
{{- fail "authors.enabled needs the matchConditions of webhooks: upgrade the cluster to Kubernetes 1.28" }}
{{- end }}
{{- $skipped := concat ($root.Files.Get "files/skipped-types.txt" | trim | splitList "\n") ($authors.sensitive | default list) }}
{{- $served := $root.Values.access.extraGroups | default list }}
{{- range $root.Capabilities.APIVersions }}
{{- if and (contains "/" .) (not (hasPrefix "v1/" .)) }}{{ $served = append $served (first (splitList "/" .)) }}{{ end }}
{{- end }}
{{- $groups := list }}
{{- range $served | uniq | sortAlpha }}
{{- if not (has (printf "%s/*" .) $skipped) }}{{ $groups = append $groups . }}{{ end }}
{{- end }}
{{- $core := list "configmaps" "limitranges" "namespaces" "persistentvolumeclaims" "persistentvolumes" "podtemplates" "replicationcontrollers" "replicationcontrollers/scale" "resourcequotas" "serviceaccounts" "services" }}
{{- /* GKE Autopilot refuses a webhook for PersistentVolumes. */}}
{{- if has "auto.gke.io" $served }}{{ $core = without $core "persistentvolumes" }}{{ end }}
{{- /* The scope also keeps out a Namespace, whose request.namespace is its own name. */}}
{{- $scope := ternary "*" "Namespaced" (empty $namespaces) }}
{{- $path := printf "/tideway-authors/%s/%s" $root.Values.clusterName (b64dec $data.token) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: tideway-agent-webhook
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{- include "tideway.labels" $root | nindent 4 }}
    tideway.dev/agent: "true"
data: {{ toJson $data }}
---
apiVersion: v1
kind: Service
metadata:
  name: tideway-agent
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{- include "tideway.labels" $root | nindent 4 }}
spec:
  selector: {{- include "tideway.labels" $root | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: tideway-agent
  labels: {{- include "tideway.labels" $root | nindent 4 }}
webhooks:
- name: authors.tideway.dev
  clientConfig:
    caBundle: {{ get $data "tls.crt" }}
    {{- if $authors.url }}
    url: {{ print $authors.url $path | quote }}
    {{- else }}
    service: {namespace: {{ quote $root.Release.Namespace }}, name: tideway-agent, port: 443, path: {{ quote $path }}}
    {{- end }}
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 1
  sideEffects: NoneOnDryRun
  # The API server must not convert an object for this webhook, because a failed conversion fails the write.
  matchPolicy: Exact
  rules:
  - {operations: [CREATE, UPDATE, DELETE], apiGroups: [""], apiVersions: ["*"], resources: {{ toJson $core }}, scope: {{ quote $scope }}}
  - {operations: [CREATE, UPDATE, DELETE], apiGroups: {{ toJson $groups }}, apiVersions: ["*"], resources: ["*", "*/scale"], scope: {{ quote $scope }}}
  matchConditions:
  - {name: no-dry-run, expression: "!request.dryRun"}
  {{- with $namespaces }}
  # With a namespaceSelector in place of this condition, a failed lookup of the namespace would fail the write.
  - name: only-namespaces
    expression: {{ printf "request.namespace in %s" (uniq . | toJson) | quote }}
  {{- end }}
  - name: no-skipped-type
    expression: {{ printf "![request.resource.group, '*'].exists(g, g + '/' + request.resource.resource in %s)" (toJson $skipped) | quote }}
{{- end }}
