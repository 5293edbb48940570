# A Prometheus rule file. docs/alerts.md has an entry for each alert.
groups:
- name: tideway
  rules:
  - alert: TidewayHubDown
    expr: |
      max by (shard) (max_over_time(tideway_leading[1h])) unless max by (shard) (tideway_leading) == 1
      or absent(tideway_leading)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of Tideway's hub is running{{ with $labels.shard }} shard {{ . }}{{ end }}.
      description: Its clusters are not being recorded. Check the hub's Pods and their logs.
  - alert: TidewayClusterUnreachable
    expr: max by (cluster) (tideway_cluster_reachable) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Tideway cannot reach cluster {{ $labels.cluster }}.
      description: Its folders stay as they were. See the cause with tideway status {{ $labels.cluster }}.
  - alert: TidewayClustersDeclined
    expr: sum(max by (cluster) (tideway_cluster_declined)) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Tideway's hub lacks the memory for {{ $value }} of its clusters.
      description: Their changes are not being recorded. Raise the hub's memory limit, or add a shard. tideway status names them.
  - alert: TidewayMirrorBehind
    expr: |
      max by (namespace, target, cluster) (tideway_target_behind_seconds) > 300
      unless on (namespace, target) tideway_target_push_failing == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: GitTarget {{ $labels.namespace }}/{{ $labels.target }} is {{ humanizeDuration $value }} behind its cluster.
      description: Changes come faster than they may be pushed. Check spec.push of its GitProvider.
  - alert: TidewayPushesFailing
    expr: max by (namespace, target, cluster) (tideway_target_push_failing) == 1
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: GitTarget {{ $labels.namespace }}/{{ $labels.target }} cannot push.
      description: Changes wait in the hub's memory. See the cause with tideway status {{ $labels.cluster }}.
  - alert: TidewayCredentialExpiring
    expr: |
      min by (cluster) (tideway_cluster_credential_expiry_timestamp_seconds)
      and on (cluster) tideway_cluster_credential_expiring == 1
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Tideway's credential for cluster {{ $labels.cluster }} ends at {{ humanizeTimestamp $value }}.
      description: See how to renew it with tideway status {{ $labels.cluster }}.
  - alert: TidewayDeletesHeld
    expr: max by (namespace, target, cluster) (tideway_target_held_deletes) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: GitTarget {{ $labels.namespace }}/{{ $labels.target }} holds back {{ $value }} deletes.
      description: Restore the objects, or see and release the deletes with tideway approve-prune --cluster {{ $labels.cluster }}.
  - alert: TidewayTargetNotReady
    expr: |
      max by (namespace, target, cluster) (tideway_target_ready) == 0
      unless on (namespace, target) (tideway_target_push_failing == 1 or tideway_target_held_deletes > 0)
      unless on (cluster) (tideway_cluster_reachable == 0 or tideway_cluster_declined == 1)
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: GitTarget {{ $labels.namespace }}/{{ $labels.target }} is not Ready.
      description: See the cause with tideway status {{ $labels.cluster }}.
  - alert: TidewayReleaseNotReady
    expr: |
      max by (kind, namespace, release, cluster) (tideway_release_ready) == 0
      unless on (cluster) tideway_cluster_reachable == 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.release }} is not Ready.
      description: See the cause with tideway status -n {{ $labels.namespace }}.
  - alert: TidewayRolloutBlocked
    expr: |
      max by (kind, namespace, name) (tideway_rollout_blocked) > 0
      unless on (kind, namespace, name) tideway_rollout_rolled_back == 1
    for: 30m
    labels:
      severity: warning
      wavefront: '{{ if eq $labels.kind "Wavefront" }}{{ $labels.name }}{{ end }}'
    annotations:
      summary: The {{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} is blocked.
      description: See the cause with tideway rollout explain {{ toLower $labels.kind }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}.
  - alert: TidewayRolloutRolledBack
    expr: max by (kind, namespace, name) (tideway_rollout_rolled_back) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} has rolled back its latest revision.
      description: See the cause with tideway rollout status {{ toLower $labels.kind }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}.
  - alert: TidewayRolloutNotReady
    expr: |
      max by (kind, namespace, name) (tideway_rollout_failing) == 1
      unless on (kind, namespace, name) (tideway_rollout_blocked > 0 or tideway_rollout_rolled_back == 1)
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} is not Ready.
      description: See the cause with tideway rollout explain {{ toLower $labels.kind }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}.
  - alert: TidewayRolloutAwaitingApproval
    expr: max by (kind, namespace, name) (tideway_rollout_awaiting_approval) > 0
    for: 30m
    labels: {severity: info}
    annotations:
      summary: The {{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} is waiting for an approval.
      description: See what to approve with tideway rollout explain {{ toLower $labels.kind }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}.
