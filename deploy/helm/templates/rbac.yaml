{{- range $name := splitList " " (include "clubhaul.workloads" .) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "clubhaul.metadata" (list $ $name) | nindent 2 }}
{{- end }}

{{- range $service, $rules := .Files.Get "files/roles.yaml" | fromYaml }}
{{- $account := printf "clubhaul-%s" (ternary "all" $service $.Values.allInOne) }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $account "namespace" $.Release.Namespace) | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clubhaul-{{ $service }}
rules:
{{ toYaml $rules.cluster }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clubhaul-{{ $service }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clubhaul-{{ $service }}}
subjects: {{ $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "clubhaul.metadata" (list $ $service) | nindent 2 }}
rules:
{{ toYaml $rules.namespace }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [clubhaul-{{ $service }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "clubhaul.metadata" (list $ $service) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clubhaul-{{ $service }}}
subjects: {{ $subjects }}
{{- if and (eq $service "applier") (not $.Values.requireServiceAccount) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clubhaul-applier-wide
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: {{ $subjects }}
{{- end }}
{{- end }}
---
# Bind people to this for the `clubhaul audit` commands.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "clubhaul.metadata" (list . "auditor") | nindent 2 }}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [clubhaul-nats-reader], verbs: [get]}
- {apiGroups: [""], resources: [services], resourceNames: [clubhaul-nats], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [clubhaul-audit-anchor], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- apiGroups: [""]
  resources: [pods/portforward]
  resourceNames: [clubhaul-nats-0, clubhaul-nats-1, clubhaul-nats-2]
  verbs: [get, create]
