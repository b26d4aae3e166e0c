# Argo CD's health checks for Clubhaul's resources. Merge them into its ConfigMap:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file deploy/helm/files/argocd-health.yaml
# Where OLM v1 runs, remove the two keys for olm.operatorframework.io afterwards, which would judge its resources too.
data:
  resource.customizations.health.olm.operatorframework.io_ClusterExtension: &extension |
    local status, said = obj.status or {}, {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.observedGeneration == obj.metadata.generation then
        said[condition.type] = condition
      end
    end
    local resolved, ready, progress = said.Resolved, said.Ready, said.Progressing
    local held = progress and progress.status == "False"

    if said.Stalled and said.Stalled.status == "True" then
      return {status = "Degraded", message = said.Stalled.message}
    elseif resolved and (resolved.reason == "Failed" or resolved.reason == "HistoryFull") then
      return {status = "Degraded", message = resolved.message}
    elseif not ready or not progress then
      return {status = "Progressing", message = resolved and resolved.message or "Its spec waits for a decision."}
    elseif ready.reason == "Unhealthy" or ready.reason == "Contested" then
      -- A pod that restarts or moves is no failure until the applier has recorded one.
      return {status = status.install and status.install.unhealthy and "Degraded" or "Progressing", message = ready.message}
    elseif ready.status == "True" and progress.reason ~= "Paused" then
      -- An upgrade that waits for approval or a window leaves it Healthy. Suspended would hold later sync waves.
      return {status = "Healthy", message = held and progress.message or ready.message}
    end
    return {status = held and "Suspended" or "Progressing", message = progress.message}
  resource.customizations.health.olm.operatorframework.io_ClusterCatalog: &by-ready |
    for _, condition in ipairs((obj.status or {}).conditions or {}) do
      if condition.type == "Ready" and condition.observedGeneration == obj.metadata.generation then
        return {status = condition.status == "True" and "Healthy" or "Degraded", message = condition.message}
      end
    end
    return {status = "Progressing", message = "Its spec has not been read yet."}
  resource.customizations.health.clubhaul.dev_Extension: *extension
  resource.customizations.health.clubhaul.dev_Catalog: *by-ready
  resource.customizations.health.clubhaul.dev_ExtensionPolicy: *by-ready
