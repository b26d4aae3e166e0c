{{/* The selector of one component. Names are fixed, since a cluster has one Clubhaul. */}}
{{- define "clubhaul.selector" -}}
app.kubernetes.io/name: clubhaul
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The metadata of a component's object: (list $ COMPONENT), or (list $ COMPONENT NAME). */}}
{{- define "clubhaul.metadata" -}}
name: clubhaul-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "clubhaul.selector" (index . 1) | nindent 2 }}
{{- end }}

{{- define "clubhaul.services" -}}
catalog-watcher resolver unpacker applier
{{- end }}

{{/* Each has a Deployment, a service account and a NATS user. */}}
{{- define "clubhaul.workloads" -}}
{{ ternary "all" (include "clubhaul.services" .) .Values.allInOne }}
{{- end }}

{{- define "clubhaul.natsUsers" -}}
{{ include "clubhaul.workloads" . }} reader admin{{ if and (not .Values.nats.url) (gt (int .Values.nats.replicas) 1) }} route{{ end }}
{{- end }}

{{- define "clubhaul.passwordVariable" -}}
PASSWORD_{{ . | upper | replace "-" "_" }}
{{- end }}

{{- define "clubhaul.container" -}}
{{- $missing := "Set image.repository. No image is published: `make push-image IMAGE=REPOSITORY` builds and pushes one." -}}
image: {{ printf "%s:%s" (required $missing .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "clubhaul.restricted" . }}
{{- end }}

{{- define "clubhaul.restricted" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "clubhaul.pod" -}}
{{- /* Service links would make variables that start with CLUBHAUL_. */ -}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- if .Values.hostNetwork }}
hostNetwork: true
{{- /* Without a pod network there is no cluster DNS either. */}}
dnsPolicy: Default
{{- end }}
{{- range $key, $value := pick .Values "tolerations" "nodeSelector" "priorityClassName" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "clubhaul.spread" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
  - weight: 100
    podAffinityTerm:
      topologyKey: kubernetes.io/hostname
      labelSelector:
        matchLabels:
          {{- include "clubhaul.selector" . | nindent 10 }}
{{- end }}

{{/* Variables from a map. Empty ones are left out, and a large number keeps its digits. */}}
{{- define "clubhaul.variables" -}}
{{- range $name, $value := . }}
{{- if ne (toString $value) "" }}
- name: {{ quote $name }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}
{{- end }}
