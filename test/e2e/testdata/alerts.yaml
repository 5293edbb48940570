# Cases for promtool. Each cluster and each rollout is named after its fault, and raises one alert.
rule_files: [../../../charts/tideway-hub/monitoring/alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: 'tideway_leading{shard="default",instance="a"}', values: 1+0x70}
  - {series: 'tideway_leading{shard="default",instance="b"}', values: 0+0x70}
  - {series: 'tideway_leading{shard="gone",instance="c"}', values: 1+0x30}
  - {series: 'tideway_cluster_reachable{cluster="fine"}', values: 1+0x70}
  - {series: 'tideway_cluster_credential_expiring{cluster="fine"}', values: 0+0x70}
  - {series: 'tideway_cluster_credential_expiry_timestamp_seconds{cluster="fine"}', values: 9000000+0x70}
  - {series: 'tideway_target_ready{cluster="fine",namespace="n",target="fine"}', values: 1+0x70}
  - {series: 'tideway_target_behind_seconds{cluster="fine",namespace="n",target="fine"}', values: 60+0x70}
  - {series: 'tideway_target_push_failing{cluster="fine",namespace="n",target="fine"}', values: 0+0x70}
  - {series: 'tideway_target_held_deletes{cluster="fine",namespace="n",target="fine"}', values: 0+0x70}
  - {series: 'tideway_cluster_reachable{cluster="down"}', values: 0+0x70}
  - {series: 'tideway_target_ready{cluster="down",namespace="n",target="down"}', values: 0+0x70}
  - {series: 'tideway_cluster_declined{cluster="fine"}', values: 0+0x70}
  - {series: 'tideway_cluster_declined{cluster="declined"}', values: 1+0x70}
  - {series: 'tideway_target_ready{cluster="declined",namespace="n",target="declined"}', values: 0+0x70}
  - {series: 'tideway_target_behind_seconds{cluster="slow",namespace="n",target="slow"}', values: 0+60x70}
  - {series: 'tideway_target_push_failing{cluster="refused",namespace="n",target="refused"}', values: 1+0x70}
  - {series: 'tideway_target_behind_seconds{cluster="refused",namespace="n",target="refused"}', values: 0+60x70}
  - {series: 'tideway_target_ready{cluster="refused",namespace="n",target="refused"}', values: 0+0x70}
  - {series: 'tideway_cluster_credential_expiring{cluster="old"}', values: 1+0x70}
  - {series: 'tideway_cluster_credential_expiry_timestamp_seconds{cluster="old"}', values: 90000+0x70}
  - {series: 'tideway_target_held_deletes{cluster="held",namespace="n",target="held"}', values: 30+0x70}
  - {series: 'tideway_target_ready{cluster="denied",namespace="n",target="denied"}', values: 0+0x70}
  - {series: 'tideway_release_ready{cluster="denied",kind="Release",namespace="n",release="a"}', values: 0+0x70}
  - {series: 'tideway_release_ready{cluster="down",kind="Release",namespace="n",release="b"}', values: 0+0x70}
  - {series: 'tideway_rollout_blocked{kind="Wavefront",name="fine"}', values: 0+0x70}
  - {series: 'tideway_rollout_failing{kind="Wavefront",name="fine"}', values: 0+0x70}
  - {series: 'tideway_rollout_rolled_back{kind="Wavefront",name="fine"}', values: 0+0x70}
  - {series: 'tideway_rollout_awaiting_approval{kind="Wavefront",name="fine"}', values: 0+0x70}
  - {series: 'tideway_rollout_blocked{kind="Wavefront",name="blocked"}', values: 2+0x70}
  - {series: 'tideway_rollout_failing{kind="Wavefront",name="blocked"}', values: 1+0x70}
  - {series: 'tideway_rollout_blocked{kind="BundleRelease",namespace="n",name="blocked"}', values: 1+0x70}
  - {series: 'tideway_rollout_failing{kind="BundleRelease",namespace="n",name="unfetched"}', values: 1+0x70}
  - {series: 'tideway_rollout_blocked{kind="BundleRelease",namespace="n",name="unfetched"}', values: 0+0x70}
  - {series: 'tideway_rollout_awaiting_approval{kind="BundleRelease",namespace="n",name="waiting"}', values: 1+0x70}
  - {series: 'tideway_rollout_rolled_back{kind="Blueprint",namespace="n",name="rolled-back"}', values: 1+0x70}
  - {series: 'tideway_rollout_blocked{kind="Blueprint",namespace="n",name="rolled-back"}', values: 1+0x70}
  - {series: 'tideway_rollout_failing{kind="Blueprint",namespace="n",name="rolled-back"}', values: 1+0x70}
  promql_expr_test:
  - expr: ALERTS{alertstate="firing"}
    eval_time: 4m
    exp_samples: []
  - expr: count by (alertname, cluster, shard, name) (ALERTS{alertstate="firing"})
    eval_time: 65m
    exp_samples:
    - {labels: '{alertname="TidewayHubDown",shard="gone"}', value: 1}
    - {labels: '{alertname="TidewayClusterUnreachable",cluster="down"}', value: 1}
    - {labels: '{alertname="TidewayClustersDeclined"}', value: 1}
    - {labels: '{alertname="TidewayMirrorBehind",cluster="slow"}', value: 1}
    - {labels: '{alertname="TidewayPushesFailing",cluster="refused"}', value: 1}
    - {labels: '{alertname="TidewayCredentialExpiring",cluster="old"}', value: 1}
    - {labels: '{alertname="TidewayDeletesHeld",cluster="held"}', value: 1}
    - {labels: '{alertname="TidewayTargetNotReady",cluster="denied"}', value: 1}
    - {labels: '{alertname="TidewayReleaseNotReady",cluster="denied"}', value: 1}
    - {labels: '{alertname="TidewayRolloutBlocked",name="blocked"}', value: 2}
    - {labels: '{alertname="TidewayRolloutRolledBack",name="rolled-back"}', value: 1}
    - {labels: '{alertname="TidewayRolloutNotReady",name="unfetched"}', value: 1}
    - {labels: '{alertname="TidewayRolloutAwaitingApproval",name="waiting"}', value: 1}
  alert_rule_test:
  - alertname: TidewayRolloutBlocked
    eval_time: 65m
    exp_alerts:
    - exp_labels: {severity: warning, kind: Wavefront, name: blocked, wavefront: blocked}
      exp_annotations:
        summary: The Wavefront blocked is blocked.
        description: See the cause with tideway rollout explain wavefront/blocked.
    - exp_labels: {severity: warning, kind: BundleRelease, namespace: "n", name: blocked}
      exp_annotations:
        summary: The BundleRelease n/blocked is blocked.
        description: See the cause with tideway rollout explain bundlerelease/blocked -n n.
- interval: 1m
  alert_rule_test:
  - alertname: TidewayHubDown
    eval_time: 10m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica of Tideway's hub is running.
        description: Its clusters are not being recorded. Check the hub's Pods and their logs.
