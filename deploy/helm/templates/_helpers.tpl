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
{{- if dig "forwarder" "configSecret" "" .Values.AsMap }} forwarder{{ end }}
{{- end }}

{{- define "clubhaul.natsUsers" -}}
{{ include "clubhaul.workloads" . }} reader admin{{ if and (not .Values.nats.url) (gt (int .Values.nats.replicas) 1) }} route{{ end }}
{{- end }}

{{/* Sources may name any Secret of the release's namespace. What only one service may read is in this one. */}}
{{- define "clubhaul.privateNamespace" -}}
{{ trunc 55 .Release.Namespace }}-private
{{- end }}

{{/* Where the Secret of a NATS user is: (list $ USER). Pods mount the reader's and the routes'. */}}
{{- define "clubhaul.passwordNamespace" -}}
{{- $root := first . }}{{ $private := and $root.Values.nats.createSecrets (not (has (last .) (list "reader" "route"))) -}}
{{ ternary (include "clubhaul.privateNamespace" $root) $root.Release.Namespace $private }}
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
{{- $security := .Values.podSecurityContext | default dict }}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- /* OpenShift assigns the ids, and refuses the chart's own. */}}
{{- range $id := list "runAsUser" "runAsGroup" "fsGroup" }}
{{- if eq (toString (get $security $id)) "10001" }}{{ $security = omit $security $id }}{{ end }}
{{- end }}
{{- end }}
securityContext: {{ toJson $security }}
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

{{/* A Role and its binding: (list $ NAMESPACE COMPONENT ACCOUNT RULES). */}}
{{- define "clubhaul.grant" -}}
{{- $root := first . }}{{ $component := index . 2 }}
{{- $metadata := set (include "clubhaul.metadata" (list $root $component) | fromYaml) "namespace" (index . 1) | toJson -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $metadata }}
rules:
{{ toYaml (last .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clubhaul-{{ $component }}}
subjects:
- {kind: ServiceAccount, name: clubhaul-{{ index . 3 }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}

{{/* Text with the names of the catalogs and extensions filled in: (list $ TEXT), or (list $ TEXT API) for another API's. */}}
{{- define "clubhaul.named" -}}
{{- $root := first . }}{{ $text := index . 1 }}
{{- $api := eq (len .) 3 | ternary (last .) ($root.Values.api | default "OLM") }}
{{- range $placeholder, $name := get ($root.Files.Get "generated/apis.yaml" | fromYaml) $api }}
{{- $text = replace $placeholder $name $text }}
{{- end }}
{{- $text }}
{{- end }}
