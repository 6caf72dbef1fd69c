groups:
  - name: skerry
    rules:
      - alert: SkerryNodeDown
        expr: >-
          up{search_cluster!=""} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }} does not answer Prometheus.
      - alert: SkerryClusterRed
        expr: >-
          max by (namespace, search_cluster) (skerry_cluster_status{status="red"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.search_cluster }} has shards with no primary. See _cluster/allocation/explain.
      - alert: SkerryClusterYellow
        expr: >-
          max by (namespace, search_cluster) (skerry_cluster_status{status="yellow"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.search_cluster }} lacks replicas. See _cluster/allocation/explain.
      - alert: SkerryNoMaster
        expr: >-
          max by (namespace, search_cluster) (skerry_cluster_has_master) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.search_cluster }} has no master, so nothing fails over. Check the Kubernetes API.
      - alert: SkerryFrequentElections
        expr: >-
          max by (namespace, search_cluster) (increase(skerry_elections_total[30m])) > 6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.search_cluster }} keeps changing its master.
      - alert: SkerryDiskFilling
        expr: >-
          skerry_disk_available_bytes / skerry_disk_size_bytes < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }} has less than 15% of its volume left.
      - alert: SkerryDiskAlmostFull
        expr: >-
          skerry_disk_available_bytes / skerry_disk_size_bytes < 0.07
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }} has less than 7% of its volume left, and will soon refuse writes.
      - alert: SkerryOverloaded
        expr: >-
          rate(skerry_rejections_total{reason!="slow_client"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }} refuses requests for lack of room ({{ $labels.reason }}).
      - alert: SkerryServerErrors
        expr: >-
          sum by (namespace, search_cluster) (rate(skerry_http_request_duration_seconds_count{status="5xx"}[5m]))
          / sum by (namespace, search_cluster) (rate(skerry_http_request_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.search_cluster }} fails more than 5% of its REST requests.
      - alert: SkerrySlowDisk
        expr: >-
          rate(skerry_fsync_seconds_total[5m]) / rate(skerry_fsyncs_total[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }} takes more than 250 ms for an fsync, and every write waits for one.
      - alert: SkerryReplicationLag
        expr: >-
          skerry_replication_lag_operations > 100000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            A follower of {{ $labels.namespace }}/{{ $labels.pod }} stays far behind it.
      - alert: SkerryFileDescriptors
        expr: >-
          skerry_process_open_fds / skerry_process_max_fds > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }} is running out of file descriptors.
      - alert: SkerryReshardAborted
        expr: >-
          max by (namespace, search_cluster) (increase(skerry_reshards_total{outcome="aborted"}[1h])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            A reshard in {{ $labels.namespace }}/{{ $labels.search_cluster }} was aborted. GET /INDEX/_reshard says why.
      - alert: SkerrySnapshotFailed
        expr: >-
          max by (namespace, search_cluster, policy) (skerry_snapshot_policy_last_failure_timestamp_seconds)
          > max by (namespace, search_cluster, policy) (skerry_snapshot_policy_last_success_timestamp_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The last snapshot of the policy {{ $labels.policy }} in {{ $labels.namespace }}/{{ $labels.search_cluster }} failed.
