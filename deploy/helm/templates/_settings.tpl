{{/* The variables of one workload: (list $ WORKLOAD HEALTH_PORT). */}}
{{- define "clubhaul.settings" -}}
{{- $root := first . }}{{ $name := index . 1 }}{{ $v := $root.Values }}{{ $namespace := $root.Release.Namespace }}
{{- $natsHost := ternary "127.0.0.1" (printf "clubhaul-nats.%s.svc" $namespace) $v.hostNetwork }}
{{- $env := dict
  "CLUBHAUL_SYSTEM_NAMESPACE" $namespace
  "CLUBHAUL_API" $v.api
  "CLUBHAUL_HEALTH_ADDRESS" (printf ":%d" (last .))
  "CLUBHAUL_NATS_URL" ($v.nats.url | default (printf "tls://%s:4222" $natsHost))
  "CLUBHAUL_NATS_REPLICAS" $v.nats.replicas
  "CLUBHAUL_NATS_CA_FILE" (include "clubhaul.natsTlsSecret" $root | empty | ternary "" "/etc/clubhaul/nats/ca.crt")
  "OTEL_EXPORTER_OTLP_ENDPOINT" $v.monitoring.otlpEndpoint }}

{{- /* Content gets what is left of the chart's NATS when events have their share, and a tenth is spare. */}}
{{- if and (not $v.nats.url) (regexMatch "(?i)^[0-9]+[KMGT]i?B?$" (toString $v.nats.maxStore)) }}
  {{- $base := ternary 1000 1024 (regexMatch "(?i)[KMGT]$" $v.nats.maxStore) }}
  {{- $store := regexFind "^[0-9]+" $v.nats.maxStore | int64 }}
  {{- range until (get (dict "K" 1 "M" 2 "G" 3 "T" 4) (upper $v.nats.maxStore | regexFind "[KMGT]")) }}
    {{- $store = mul $store $base }}
  {{- end }}
  {{- $left := sub (div (mul $store 9) 10) ($v.env.CLUBHAUL_HISTORY_MAX_BYTES | default 1073741824 | int64) }}
  {{- $_ := set $env "CLUBHAUL_CONTENT_MAX_BYTES" (max $left (div $store 4) | toString) }}
{{- end }}

{{- if has $name (list "all" "catalog-watcher" "unpacker") }}
  {{- $mirrors := list }}
  {{- range $from, $to := $v.sources.mirrors }}{{ $mirrors = append $mirrors (printf "%s=%s" $from $to) }}{{ end }}
  {{- $env = merge $env (dict
    "CLUBHAUL_DEFAULT_PULL_SECRET" $v.sources.pullSecret
    "CLUBHAUL_SOURCE_CA_FILE" (empty $v.sources.caConfigMap | ternary "" "/etc/clubhaul/sources/ca.crt")
    "CLUBHAUL_REGISTRY_MIRRORS" (join "," $mirrors)
    "CLUBHAUL_PLAIN_HTTP_REGISTRIES" (join "," $v.sources.plainHttpRegistries)
    "CLUBHAUL_BLOCKED_NETWORKS" (join "," $v.sources.blockedNetworks)) }}
  {{- with $v.sources.proxy.url }}
    {{- $direct := concat (list "localhost" "127.0.0.1" ".svc" ".cluster.local" "$(KUBERNETES_SERVICE_HOST)") $v.sources.proxy.bypass }}
    {{- $env = merge $env (dict "HTTP_PROXY" . "HTTPS_PROXY" . "NO_PROXY" (join "," $direct)) }}
  {{- end }}
{{- end }}

{{- if has $name (list "all" "catalog-watcher") }}
  {{- $plain := empty $v.catalogServer.tlsSecret }}
  {{- $env = merge $env (dict
    "CLUBHAUL_CATALOG_HOST" "0.0.0.0"
    "CLUBHAUL_CATALOG_PORT" $v.ports.catalogs
    "CLUBHAUL_CATALOG_URL" (printf "%s://clubhaul-catalogs.%s.svc" (ternary "http" "https" $plain) $namespace)
    "CLUBHAUL_CATALOG_CACHE_DIR" "/tmp"
    "CLUBHAUL_CATALOG_TLS_CERT_FILE" (ternary "" "/etc/clubhaul/catalogs/tls.crt" $plain)
    "CLUBHAUL_CATALOG_TLS_KEY_FILE" (ternary "" "/etc/clubhaul/catalogs/tls.key" $plain)) }}
{{- end }}

{{- if has $name (list "all" "unpacker") }}
  {{- $env = merge $env (dict
    "CLUBHAUL_CONTENT_ADDRESS" (printf "0.0.0.0:%d" (int $v.ports.content))
    "CLUBHAUL_CONTENT_URL" (printf "http://clubhaul-unpacker.%s.svc:8081" $namespace)) }}
{{- end }}

{{- if has $name (list "all" "applier") }}
  {{- $env = merge $env (dict
    "CLUBHAUL_REQUIRE_SERVICE_ACCOUNT" (toString $v.requireServiceAccount)
    "CLUBHAUL_OPERATOR_PROXY" (dig "operators" "proxy" "url" "" $v.AsMap)
    "CLUBHAUL_OPERATOR_NO_PROXY" (dig "operators" "proxy" "bypass" list $v.AsMap | join ",")
    "CLUBHAUL_OPERATOR_CA_FILE" (dig "operators" "caConfigMap" "" $v.AsMap | empty | ternary "" "/etc/clubhaul/operators/ca.crt")
    "CLUBHAUL_ADOPT_ALL" (toString $v.adoption.all)
    "CLUBHAUL_ADOPT_CATALOG_NAMESPACES" (join "," $v.adoption.catalogNamespaces)) }}
{{- end }}

{{- range $key, $value := $v.env }}{{ $_ := set $env $key $value }}{{ end }}
{{- include "clubhaul.variables" $env }}
- name: CLUBHAUL_REPLICA_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- if $v.nats.createSecrets }}
- name: CLUBHAUL_NATS_SECRET
  value: clubhaul-nats-{{ $name }}
{{- else }}
- name: CLUBHAUL_NATS_USER
  valueFrom: {secretKeyRef: {name: clubhaul-nats-{{ $name }}, key: user}}
- name: CLUBHAUL_NATS_PASSWORD
  valueFrom: {secretKeyRef: {name: clubhaul-nats-{{ $name }}, key: password}}
{{- end }}
{{- end }}
