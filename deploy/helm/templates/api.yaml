{{- /* The CRDs are templates, so that they upgrade with the chart. Annotations keep them when it is removed. */}}
{{- $served := .Capabilities.APIVersions }}
{{- range .Files.Get "generated/crds.yaml" | fromYamlArray }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .metadata.name }}
{{- $foreign := ne (dig "metadata" "labels" "app.kubernetes.io/part-of" "" $found) "clubhaul" }}
{{- if not $found }}
{{- /* Argo CD looks nothing up, but names what is served. Only Clubhaul brings these kinds together with Bundle. */}}
{{- $foreign = and ($served.Has (printf "%s/v1/%s" .spec.group .spec.names.kind)) (not ($served.Has "clubhaul.dev/v1alpha1/Bundle")) }}
{{- end }}
{{- if $foreign }}
{{- fail (printf "The CRD %s is not Clubhaul's. %s" .metadata.name ($.Files.Get "generated/handover.txt")) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
---
{{ .Files.Get "generated/policies.yaml" | replace "- RELEASE_NAMESPACE" (printf "- %q" .Release.Namespace) | replace "RELEASE_NAMESPACE" .Release.Namespace | replace "PRIVATE_NAMESPACE" (include "clubhaul.privateNamespace" .) }}
{{- if .Values.requireServiceAccount }}
---
{{ .Files.Get "generated/required-account.yaml" }}
{{- end }}
