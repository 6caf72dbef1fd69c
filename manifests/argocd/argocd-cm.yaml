# Teaches Argo CD the health of Skerry's resources:
#   kubectl -n argocd patch configmap argocd-cm --patch-file manifests/argocd/argocd-cm.yaml
data:
  resource.customizations.health.skerry.dev_SearchCluster: &health |
    local needs_a_person = {
      ApplyFailed = true, ChangeRefused = true, Conflict = true,
      NameConflict = true, Rejected = true, ReshardAborted = true,
    }
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.type == "Ready" and condition.observedGeneration == obj.metadata.generation then
        local status = "Progressing"
        if condition.status == "True" then
          status = "Healthy"
        elseif needs_a_person[condition.reason] then
          status = "Degraded"
        end
        return { status = status, message = condition.message }
      end
    end
    return { status = "Progressing", message = "waiting for the operator" }
  resource.customizations.health.skerry.dev_SearchIndex: *health
  resource.customizations.health.skerry.dev_SearchConfig: *health
