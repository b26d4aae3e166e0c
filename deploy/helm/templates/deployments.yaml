{{- $v := .Values }}
{{- range $place, $name := splitList " " (include "clubhaul.workloads" .) }}
{{- $health := add $v.ports.health $place }}
{{- $catalogs := has $name (list "all" "catalog-watcher") }}
{{- $content := has $name (list "all" "unpacker") }}
{{- $volumes := dict }}
{{- with include "clubhaul.natsTlsSecret" $ }}
{{- $_ := set $volumes "nats" (dict "secret" (dict "secretName" . "items" (list (dict "key" "ca.crt" "path" "ca.crt")))) }}
{{- end }}
{{- with and (has $name (list "all" "applier")) (dig "operators" "caConfigMap" "" $v.AsMap) }}
{{- $_ := set $volumes "operators" (dict "configMap" (dict "name" .)) }}
{{- end }}
{{- with and (or $catalogs $content) $v.sources.caConfigMap }}
{{- $_ := set $volumes "sources" (dict "configMap" (dict "name" .)) }}
{{- end }}
{{- with and $catalogs $v.catalogServer.tlsSecret }}
{{- $_ := set $volumes "catalogs" (dict "secret" (dict "secretName" .)) }}
{{- end }}
{{- if eq $name "forwarder" }}
{{- $_ := set $volumes "forwarder" (dict "secret" (dict "secretName" $v.forwarder.configSecret)) }}
{{- end }}
{{- $archives := and (eq $name "forwarder") $v.forwarder.volumeClaim }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "clubhaul.metadata" (list $ $name) | nindent 2 }}
spec:
  replicas: {{ $v.replicas }}
  revisionHistoryLimit: 2
  strategy:
    {{- /* On the node's network, a new pod needs the ports of the old one. */}}
    rollingUpdate: {maxSurge: {{ ternary 0 1 $v.hostNetwork }}, maxUnavailable: {{ ternary 1 0 $v.hostNetwork }}}
  selector:
    matchLabels:
      {{- include "clubhaul.selector" $name | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "clubhaul.selector" $name | nindent 8 }}
      {{- with $v.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "clubhaul.pod" $ | nindent 6 }}
      serviceAccountName: clubhaul-{{ $name }}
      affinity:
        {{- if and $v.hostNetwork (not $v.nats.url) }}
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                {{- include "clubhaul.selector" "nats" | nindent 16 }}
        {{- else }}
        {{- include "clubhaul.spread" $name | nindent 8 }}
        {{- end }}
      containers:
      - name: clubhaul
        {{- include "clubhaul.container" $ | nindent 8 }}
        args: [serve, {{ $name }}]
        env:
        {{- include "clubhaul.settings" (list $ $name $health) | trim | nindent 8 }}
        ports:
        - {name: health, containerPort: {{ $health }}}
        {{- if $catalogs }}
        - {name: catalogs, containerPort: {{ $v.ports.catalogs }}}
        {{- end }}
        {{- if $content }}
        - {name: content, containerPort: {{ $v.ports.content }}}
        {{- end }}
        startupProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
        livenessProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 30, timeoutSeconds: 10}
        readinessProbe: {httpGet: {path: /readyz, port: health}, periodSeconds: 10, timeoutSeconds: 5}
        resources: {{ toJson (get $v.resources $name | default dict) }}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $archives }}
        - {name: archives, mountPath: /archives}
        {{- end }}
        {{- range $volume, $_ := $volumes }}
        - {name: {{ $volume }}, mountPath: /etc/clubhaul/{{ $volume }}, readOnly: true}
        {{- end }}
      volumes:
      - {name: tmp, emptyDir: {}}
      {{- with $archives }}
      - {name: archives, persistentVolumeClaim: {claimName: {{ quote . }}}}
      {{- end }}
      {{- range $volume, $source := $volumes }}
      - {{ toJson (merge (dict "name" $volume) $source) }}
      {{- end }}
{{- end }}
