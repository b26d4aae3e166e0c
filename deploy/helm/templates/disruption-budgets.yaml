{{- /* A budget for a single replica would only block draining its node. */}}
{{- $names := gt (int .Values.replicas) 1 | ternary (splitList " " (include "clubhaul.workloads" .)) list }}
{{- if and (not .Values.nats.url) (gt (int .Values.nats.replicas) 1) }}{{ $names = append $names "nats" }}{{ end }}
{{- range $name := $names }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "clubhaul.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "clubhaul.selector" $name | nindent 6 }}
{{- end }}
