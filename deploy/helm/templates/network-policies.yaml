{{- if .Values.networkPolicy.enabled }}
{{- $workloads := splitList " " (include "clubhaul.workloads" .) }}
{{- /* The services' egress stays open: the addresses of the API server and of sources are not known here. */}}
{{- range $name := $workloads }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "clubhaul.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "clubhaul.selector" $name | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - port: health
    {{- if has $name (list "all" "catalog-watcher") }}
    - port: catalogs
    {{- end }}
    {{- if has $name (list "all" "unpacker") }}
    - port: content
    {{- end }}
{{- end }}
{{- if not .Values.nats.url }}
{{- $peers := dict "podSelector" (dict "matchLabels" (include "clubhaul.selector" "nats" | fromYaml)) | toJson }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "clubhaul.metadata" (list . "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "clubhaul.selector" "nats" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 4222}]
    from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: clubhaul}
        matchExpressions:
        - {key: app.kubernetes.io/component, operator: In, values: {{ toJson $workloads }}}
    {{- range .Values.networkPolicy.natsClients }}
    - {{ toJson . }}
    {{- end }}
  - ports: [{port: 6222}]
    from: [{{ $peers }}]
{{- end }}
{{- end }}
