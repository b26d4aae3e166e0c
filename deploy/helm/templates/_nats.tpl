{{- define "clubhaul.natsUsersConfig" -}}
{{- $permissions := .Files.Get "generated/nats-permissions.yaml" | fromYaml -}}
authorization {
  users: [
    {{- range $user := without (splitList " " (include "clubhaul.natsUsers" .)) "route" }}
    {
      user: {{ quote $user }}
      password: ${{ include "clubhaul.passwordVariable" $user }}
      {{- with get $permissions $user }}
      permissions: {{ toRawJson . }}
      {{- end }}
    }
    {{- end }}
  ]
}
{{- end }}

{{/* Not empty where the chart's Job issues NATS's certificate. */}}
{{- define "clubhaul.issuesCertificate" -}}
{{ if not (or .Values.nats.url .Values.nats.tlsSecret) }}true{{ end }}
{{- end }}

{{- define "clubhaul.natsTlsSecret" -}}
{{ include "clubhaul.issuesCertificate" . | empty | ternary .Values.nats.tlsSecret "clubhaul-nats-certificate" }}
{{- end }}

{{- define "clubhaul.natsServerConfig" -}}
{{- $nats := .Values.nats }}
{{- $host := ternary "127.0.0.1" "0.0.0.0" .Values.hostNetwork }}
{{- $tls := `cert_file: "/etc/nats-tls/tls.crt", key_file: "/etc/nats-tls/tls.key"` -}}
server_name: $POD_NAME
listen: "{{ $host }}:4222"
http: "{{ $host }}:8222"
include "users.conf"
jetstream {
  store_dir: "/data"
  max_memory_store: 0
  max_file_store: {{ $nats.maxStore }}
  {{- if $nats.syncAlways }}
  sync_interval: always
  {{- end }}
}
tls { {{ $tls }} }
{{- if gt (int $nats.replicas) 1 }}
cluster {
  name: clubhaul
  listen: "0.0.0.0:6222"
  no_advertise: true
  authorization { user: route, password: $PASSWORD_ROUTE }
  routes: [
    {{- range until (int $nats.replicas) }}
    $ROUTE_{{ . }}
    {{- end }}
  ]
  tls { {{ $tls }}, ca_file: "/etc/nats-tls/ca.crt" }
}
{{- end }}
{{- end }}

{{- define "clubhaul.natsResize" -}}
NATS cannot carry the history between one node and three. Put nats.replicas back. To change it, run `clubhaul audit export` and follow "Change the number of NATS nodes" in docs/guides/operating.md.
{{- end }}

{{/* A shell script, run in the volume, that fails if the history there was written by another number of nodes. */}}
{{- define "clubhaul.natsVolumeCheck" -}}
history='jetstream/$G/streams/CLUBHAUL/meta.inf'
{{- if gt (int .Values.nats.replicas) 1 }}
if [ -e "$history" ] && [ ! -e 'jetstream/$SYS/_js_' ]; then
{{- else }}
if grep -qs '"num_replicas":3' "$history"; then
{{- end }}
  echo {{ include "clubhaul.natsResize" . | squote }} >&2
  exit 1
fi
{{- end }}

{{- define "clubhaul.passwordsPod" -}}
{{- $nats := .Values.nats }}
{{- $args := list "passwords" "--system-namespace" .Release.Namespace }}
{{- if $nats.createSecrets }}{{ $args = concat $args (splitList " " (include "clubhaul.natsUsers" .)) }}{{ end }}
{{- if include "clubhaul.issuesCertificate" . }}
{{- $service := printf "clubhaul-nats.%s.svc" .Release.Namespace }}
{{- range list $service (print $service ".cluster.local") (printf "clubhaul-nats.%s" .Release.Namespace) "clubhaul-nats" (printf "*.clubhaul-nats-peers.%s.svc" .Release.Namespace) "localhost" "127.0.0.1" }}
{{- $args = append $args (print "--host=" .) }}
{{- end }}
{{- end }}
{{- with $nats.url }}{{ $args = concat $args (list "--url" .) }}{{ end }}
{{- if $nats.tlsSecret }}{{ $args = concat $args (list "--ca-file" "/etc/clubhaul/nats/ca.crt") }}{{ end -}}
metadata:
  labels:
    {{- include "clubhaul.selector" "passwords" | nindent 4 }}
spec:
  {{- include "clubhaul.pod" . | nindent 2 }}
  serviceAccountName: clubhaul-passwords
  restartPolicy: OnFailure
  containers:
  - name: clubhaul
    {{- include "clubhaul.container" . | nindent 4 }}
    args: {{ toJson $args }}
    {{- with include "clubhaul.variables" .Values.env | trim }}
    env:
    {{- . | nindent 4 }}
    {{- end }}
    resources: {{ toJson .Values.resources.applier }}
    volumeMounts:
    - {name: tmp, mountPath: /tmp}
    {{- if $nats.tlsSecret }}
    - {name: nats, mountPath: /etc/clubhaul/nats, readOnly: true}
    {{- end }}
  volumes:
  - {name: tmp, emptyDir: {}}
  {{- with $nats.tlsSecret }}
  - {name: nats, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
  {{- end }}
{{- end }}
