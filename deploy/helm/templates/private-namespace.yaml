{{- /* It holds passwords and the history's signing key, so it outlives the release, as the inventories do. */ -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "clubhaul.privateNamespace" . | quote }}
  labels: {app.kubernetes.io/name: clubhaul}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
