{{- /* The CRDs are templates, so that they upgrade with the chart. An annotation keeps them when it is removed. */}}
{{- range .Files.Get "generated/crds.yaml" | fromYamlArray }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .metadata.name }}
{{- if and $found (ne (dig "metadata" "labels" "app.kubernetes.io/part-of" "" $found) "clubhaul") }}
{{- fail (printf "The CRD %s is not Clubhaul's. %s" .metadata.name ($.Files.Get "generated/handover.txt")) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
---
{{ .Files.Get "generated/policies.yaml" | replace "RELEASE_NAMESPACE" .Release.Namespace }}
{{- if .Values.requireServiceAccount }}
---
{{ .Files.Get "generated/required-account.yaml" }}
{{- end }}
