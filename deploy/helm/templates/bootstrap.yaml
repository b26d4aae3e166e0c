{{- /*
A Job applies the listed objects. Helm cannot make them in the release that brings their CRDs, and whatever Helm owns
it deletes with the release, which would uninstall the operators.
*/}}
{{- if or .Values.catalogs .Values.extensions }}
{{- $namespaces := dict }}{{ $accounts := list }}{{ $wide := list }}{{ $objects := list }}
{{- range .Values.extensions }}
{{- $_ := set $namespaces .spec.namespace (merge (dict) (.namespaceLabels | default dict) (get $namespaces .spec.namespace | default dict)) }}
{{- if .spec.serviceAccount }}{{ $accounts = append $accounts .spec.serviceAccount.name }}{{ else }}{{ $wide = append $wide .name }}{{ end }}
{{- end }}
{{- /* Applying an empty map of labels counts as a change, every time. */}}
{{- range $name, $labels := $namespaces }}
{{- $objects = append $objects (dict "apiVersion" "v1" "kind" "Namespace" "metadata" (merge (dict "name" $name) (empty $labels | ternary dict (dict "labels" $labels)))) }}
{{- end }}
{{- /* Catalogs come last, so that the first decision sees the whole list. */}}
{{- range $pair := list (list "API_PREFIX_Extension" .Values.extensions) (list "API_PREFIX_Catalog" .Values.catalogs) }}
{{- range last $pair }}
{{- $metadata := empty .labels | ternary (pick . "name") (pick . "name" "labels") }}
{{- $objects = append $objects (dict "apiVersion" (include "clubhaul.named" (list $ "API_GROUP/API_VERSION")) "kind" (include "clubhaul.named" (list $ (first $pair))) "metadata" $metadata "spec" .spec) }}
{{- end }}
{{- end }}
{{- $hook := dict "helm.sh/hook" "post-install,post-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "clubhaul.metadata" (list . "bootstrap") | nindent 2 }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clubhaul-bootstrap
  annotations: {{ toJson $hook }}
rules:
- {{ include "clubhaul.named" (list . "{apiGroups: [API_GROUP], resources: [api_prefix_catalogs, api_prefix_extensions], verbs: [create, patch]}") }}
{{- with keys $namespaces | sortAlpha }}
- {apiGroups: [""], resources: [namespaces], resourceNames: {{ toJson . }}, verbs: [create, patch]}
{{- end }}
{{- with $wide }}
- { {{- include "clubhaul.named" (list $ "apiGroups: [API_GROUP], resources: [api_prefix_extensions]") }}, resourceNames: {{ toJson . }}, verbs: [escalate]}
{{- end }}
{{- with $accounts }}
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: {{ toJson (uniq .) }}, verbs: [impersonate]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clubhaul-bootstrap
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clubhaul-bootstrap}
subjects:
- {kind: ServiceAccount, name: clubhaul-bootstrap, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "clubhaul.metadata" (list . "bootstrap") | nindent 2 }}
data:
  objects.yaml: |
    {{- range $objects }}
    ---
    {{- toYaml . | nindent 4 }}
    {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "clubhaul.metadata" (list . "bootstrap") | nindent 2 }}
  annotations: {{ toJson (merge (dict "helm.sh/hook-weight" "1") $hook) }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "clubhaul.selector" "bootstrap" | nindent 8 }}
    spec:
      {{- include "clubhaul.pod" . | nindent 6 }}
      serviceAccountName: clubhaul-bootstrap
      restartPolicy: Never
      containers:
      - name: clubhaul
        {{- include "clubhaul.container" . | nindent 8 }}
        args: [bootstrap, /etc/clubhaul/bootstrap/objects.yaml]
        {{- with include "clubhaul.variables" .Values.env | trim }}
        env:
        {{- . | nindent 8 }}
        {{- end }}
        resources: {{ toJson .Values.resources.applier }}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: objects, mountPath: /etc/clubhaul/bootstrap, readOnly: true}
      volumes:
      - {name: tmp, emptyDir: {}}
      - {name: objects, configMap: {name: clubhaul-bootstrap}}
{{- end }}
