groups:
- name: clubhaul
  rules:
  - alert: ClubhaulPivotStuck
    expr: max by (extension) (clubhaul_pivot_stuck) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The extension {{ $labels.extension }} makes no progress. `clubhaul status` says why.
  - alert: ClubhaulExtensionUnhealthy
    expr: max by (extension, version) (clubhaul_extension_unhealthy) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The extension {{ $labels.extension }} {{ $labels.version }} is not healthy. `clubhaul status` says why.
  # The label `resources` changes as they take turns, so the minutes are counted without it.
  - alert: ClubhaulOperandsNotReady
    expr: >-
      max by (extension, version, resources) (clubhaul_operands_not_ready) > 0 and on (extension)
      clubhaul_operands_not_ready offset 5m > 0
    labels: {severity: warning}
    annotations:
      summary: Under {{ $labels.extension }} {{ $labels.version }}, {{ $labels.resources }} stopped being ready. See `clubhaul status`.
  - alert: ClubhaulExtensionDeprecated
    expr: max by (extension, version) (clubhaul_extension_deprecated) == 1
    for: 1h
    labels: {severity: info}
    annotations:
      summary: The extension {{ $labels.extension }} {{ $labels.version }} is deprecated. `clubhaul status` says more.
  - alert: ClubhaulExtensionUnsupported
    expr: max by (extension, version) (clubhaul_extension_unsupported) == 1
    for: 1h
    labels: {severity: info}
    annotations:
      summary: The cluster is newer than the extension {{ $labels.extension }} {{ $labels.version }} says it supports.
  # Longer than a few days of soak and a weekly window take together.
  - alert: ClubhaulExtensionBehind
    expr: max by (extension, version) (clubhaul_extension_behind) == 1
    for: 14d
    labels: {severity: info}
    annotations:
      summary: The extension {{ $labels.extension }} has stayed at {{ $labels.version }} for two weeks, behind a newer one.
  - alert: ClubhaulCatalogStale
    expr: max by (catalog) (clubhaul_catalog_stale) == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The catalog {{ $labels.catalog }} cannot be refreshed. `clubhaul status` says why.
  - alert: ClubhaulConsumerLag
    expr: max by (consumer) (clubhaul_consumer_lag) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Events pile up for {{ $labels.consumer }}. Run `clubhaul doctor`.
  - alert: ClubhaulDeadLetters
    expr: delta(max(clubhaul_dead_letters)[1h:1m]) > 0
    labels: {severity: warning}
    annotations:
      summary: An event could not be read and was set aside. Run `clubhaul doctor`.
  - alert: ClubhaulServiceInactive
    expr: (count(max by (component) (clubhaul_active{component!="forwarder"}) == 1) or vector(0)) < 4
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: One of the four services has no active replica. Run `clubhaul doctor`.
  - alert: ClubhaulStorageFilling
    expr: min by (store) (clubhaul_storage_days_left) < 30
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: NATS has room for {{ $labels.store }} for under 30 days. Run `clubhaul audit trim`.
  - alert: ClubhaulHistoryUnsigned
    expr: max(clubhaul_history_signing_failed) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: New events are not being signed. The resolver's log says why.
  - alert: ClubhaulServiceNotReady
    expr: max by (component) (clubhaul_ready) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The {{ $labels.component }} reaches no NATS or no API server. Run `clubhaul doctor`.
  - alert: ClubhaulForwarderStalled
    expr: max by (sink) (clubhaul_sink_backlog) > 0 or max(clubhaul_archiving_failed) == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The forwarder cannot deliver to {{ or $labels.sink "its archive" }}. Its log says why.
