{{- range $name := splitList " " (include "clubhaul.workloads" .) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "clubhaul.metadata" (list $ $name) | nindent 2 }}
{{- end }}

{{- $unused := has "forwarder" (splitList " " (include "clubhaul.workloads" .)) | ternary "" "forwarder" }}
{{- range $service, $rules := omit (include "clubhaul.named" (list . (.Files.Get "files/roles.yaml")) | fromYaml) $unused }}
{{- $workload := ternary "all" $service (and $.Values.allInOne (ne $service "forwarder")) }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (printf "clubhaul-%s" $workload) "namespace" $.Release.Namespace) | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clubhaul-{{ $service }}
rules:
{{ toYaml $rules.cluster | indent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clubhaul-{{ $service }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clubhaul-{{ $service }}}
subjects: {{ $subjects }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "create") }}
{{- $lease := merge (dict "resourceNames" (list (printf "clubhaul-%s" $service)) "verbs" (list "get" "patch")) $leases }}
{{ include "clubhaul.grant" (list $ $.Release.Namespace $service $workload (concat ($rules.namespace | default list) (list $leases $lease))) }}
{{- $password := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "clubhaul-nats-%s" $workload)) "verbs" (list "get") }}
{{ include "clubhaul.grant" (list $ (include "clubhaul.privateNamespace" $) $service $workload (append ($rules.private | default list) $password)) }}
{{- if $.Capabilities.APIVersions.Has "config.openshift.io/v1" }}
{{- range $namespace, $own := $rules.openshift }}
{{ include "clubhaul.grant" (list $ $namespace $service $workload $own) }}
{{- end }}
{{- end }}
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
# Bind people to this for the `clubhaul audit` commands, and to tell whether the services run.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "clubhaul.metadata" (list . "auditor") | nindent 2 }}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [clubhaul-nats-reader], verbs: [get]}
- {apiGroups: [""], resources: [services], resourceNames: [clubhaul-nats], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [clubhaul-audit-anchor, clubhaul-nats-ca], verbs: [get]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [clubhaul-catalog-watcher, clubhaul-resolver, clubhaul-unpacker, clubhaul-applier]
  verbs: [get]
- {apiGroups: [""], resources: [pods], verbs: [list]}
- apiGroups: [""]
  resources: [pods/portforward]
  resourceNames: [clubhaul-nats-0, clubhaul-nats-1, clubhaul-nats-2]
  verbs: [get, create]
