{{- $nats := .Values.nats }}
{{- if $nats.createSecrets }}
{{- $authority := and $nats.tlsSecret (dig "data" "ca.crt" "" (lookup "v1" "Secret" .Release.Namespace $nats.tlsSecret)) }}
{{- range $user := splitList " " (include "clubhaul.natsUsers" .) }}
{{- $kept := dig "data" "password" "" (lookup "v1" "Secret" $.Release.Namespace (printf "clubhaul-nats-%s" $user)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "clubhaul.metadata" (list $ "nats" (printf "nats-%s" $user)) | nindent 2 }}
data:
  user: {{ b64enc $user }}
  {{- /* NATS would read a password that starts with a digit as a number. */}}
  password: {{ $kept | default (b64enc (randAlpha 40)) }}
  {{- if has $user (list "reader" "admin") }}
  {{- with $authority }}
  ca.crt: {{ . }}
  {{- end }}
  {{- with $nats.url }}
  url: {{ b64enc . }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
