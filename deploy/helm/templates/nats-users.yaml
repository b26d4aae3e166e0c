{{- /*
A Job makes the passwords and the certificate in the cluster, so that the chart renders the same each time. It is no hook: one that ran
before the release would lack the private namespace, and one that ran after it would wait for pods that wait for it.
*/}}
{{- $nats := .Values.nats }}{{ $users := splitList " " (include "clubhaul.natsUsers" .) }}
{{- $issues := include "clubhaul.issuesCertificate" . }}
{{- if or $nats.createSecrets $issues }}
{{- $secrets := dict .Release.Namespace (list "clubhaul-nats-hashes" "clubhaul-nats-certificate") (include "clubhaul.privateNamespace" .) (list "clubhaul-nats-authority") }}
{{- range $user := ternary $users list $nats.createSecrets }}
{{- $name := printf "clubhaul-nats-%s" $user }}{{ $namespace := include "clubhaul.passwordNamespace" (list $ $user) }}
{{- $_ := set $secrets $namespace (append (get $secrets $namespace | default list) $name) }}
{{- /*
Helm made the passwords in 0.1.0, and its record of that release still has them. So the private ones are replaced,
unless a NATS of the admin's own knows them.
*/}}
{{- $earlier := lookup "v1" "Secret" $.Release.Namespace $name }}
{{- $helms := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $earlier) $.Release.Name }}
{{- if and $helms (or $nats.url (eq $namespace $.Release.Namespace)) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "clubhaul.selector" "nats" | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
data: {{ toJson (pick $earlier.data "user" "password") }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "clubhaul.metadata" (list . "passwords") | nindent 2 }}
{{- range $namespace, $names := $secrets }}
{{- $create := dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "create") }}
{{- $change := merge (dict "resourceNames" $names "verbs" (list "get" "patch")) $create }}
{{- $rules := list $create $change }}
{{- if eq $namespace $.Release.Namespace }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list "clubhaul-nats-ca") "verbs" (list "create" "patch")) }}
{{- end }}
{{ include "clubhaul.grant" (list $ $namespace "passwords" "passwords" $rules) }}
{{- end }}
{{- $template := include "clubhaul.passwordsPod" . }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, so another pod, or another run of Helm, is another Job. */}}
  {{- $name := printf "passwords-%s" (print .Release.Revision $template | sha256sum | trunc 8) }}
  {{- include "clubhaul.metadata" (list . "passwords" $name) | nindent 2 }}
spec:
  backoffLimit: 20
  template:
    {{- $template | nindent 4 }}
{{- end }}
