{{- /* The CRDs are templates, so that they upgrade with the chart. Annotations keep them when it is removed. */}}
{{- $served := .Capabilities.APIVersions }}{{ $api := .Values.api | default "OLM" }}
{{- range $each := list "OLM" "Own" }}
{{- $name := include "clubhaul.named" (list $ "api_prefix_extensions.API_GROUP" $each) }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $ours := eq (dig "metadata" "labels" "app.kubernetes.io/part-of" "" $found) "clubhaul" }}
{{- $exists := or $found ($served.Has (include "clubhaul.named" (list $ "API_GROUP/API_VERSION/API_PREFIX_Extension" $each))) }}
{{- if and $exists (not $found) }}
{{- /* Argo CD looks nothing up, but names what is served. OLM's kinds are Clubhaul's if they are its only ones. */}}
{{- $ours = or (eq $each "Own") (and ($served.Has "clubhaul.dev/v1alpha1/Bundle") (not ($served.Has "clubhaul.dev/v1alpha1/Extension"))) }}
{{- end }}
{{- if and $ours (ne $each $api) }}
{{- fail (printf "Clubhaul is installed here with api: %s, and its extensions would be left unmanaged. Keep that value, or follow \"Moving to the other API\" in the manual's guide to OLM v1, which restarts no operator." $each) }}
{{- else if and $exists (not $ours) (eq $each $api) }}
{{- fail (printf "The CRD %s is not Clubhaul's. To run beside OLM v1, as on OpenShift, set the value api: Own. `clubhaul adopt --olm-v1` then takes its operators over." $name) }}
{{- end }}
{{- end }}
{{- range include "clubhaul.named" (list . (.Files.Get "generated/crds.yaml")) | fromYamlArray }}
---
{{ toYaml . }}
{{- end }}
---
{{ include "clubhaul.named" (list . (.Files.Get "generated/policies.yaml")) | replace "- RELEASE_NAMESPACE" (printf "- %q" .Release.Namespace) | replace "RELEASE_NAMESPACE" .Release.Namespace | replace "PRIVATE_NAMESPACE" (include "clubhaul.privateNamespace" .) }}
{{- if .Values.requireServiceAccount }}
---
{{ include "clubhaul.named" (list . (.Files.Get "generated/required-account.yaml")) }}
{{- end }}
