{{/* The whole MiB in a Kubernetes quantity. */}}
{{- define "tideway.mebibytes" -}}
{{- $units := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $number := regexFind "^[0-9.]+([eE][+-]?[0-9]+)?" (toString .) }}
{{- $unit := trimPrefix $number (toString .) }}
{{- if not (and $number (hasKey $units $unit)) }}{{ fail "resources.limits.memory must be a quantity such as 2Gi" }}{{ end }}
{{- div (mulf $number (get $units $unit) | int64) 1048576 }}
{{- end }}

{{/*
The hub's GOMEMLIMIT: the container's limit, less the budget of the evaluations of modules, and less a sixteenth for what Go does
not count. The hub's package internal/memory divides a cgroup's limit in the same way.
The result is empty if there is no limit, or if extraEnv sets the variable.
*/}}
{{- define "tideway.goMemoryLimit" -}}
{{- $limit := ((.Values.resources).limits).memory }}
{{- range .Values.extraEnv }}{{ if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}{{ end }}
{{- if $limit }}
{{- $container := include "tideway.mebibytes" $limit | int64 }}
{{- $evaluation := div $container 4 | min 512 | max 64 }}
{{- $firstTry := div $evaluation 4 | max 64 }}
{{- $budget := max (mul 4 $firstTry) (add $evaluation (mul 2 $firstTry)) }}
{{- $uncounted := div $container 16 | max 64 }}
{{- max (sub $container (add $budget $uncounted)) (div (mul 3 $container) 8) }}MiB
{{- end }}
{{- end }}
