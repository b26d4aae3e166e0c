"""What stays when the chart is removed: the CRDs, the admission policies and Clubhaul's namespaces."""

from clubhaul.api.admission import with_binding
from clubhaul.api.definitions import definitions
from clubhaul.documents import Object

_KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}
_KEPT_KINDS = ("CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


def kept(objects: list[Object]) -> list[Object]:
    return [
        obj | {"metadata": obj["metadata"] | {"annotations": dict(_KEEP)}} if obj["kind"] in _KEPT_KINDS else obj
        for obj in objects
    ]


def deletion_policy(*namespaces: str) -> list[Object]:
    """For `kubectl delete`, which reads no annotation, and for a namespace that is not the chart's own object."""
    guarded = {
        ("apiextensions.k8s.io", "customresourcedefinitions"): [crd["metadata"]["name"] for crd in definitions()],
        ("", "namespaces"): list(namespaces),
    }
    rules = [
        {"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "resourceNames": names}
        for (group, resource), names in guarded.items()
    ]
    message = (
        "This holds Clubhaul's record of what is installed. To lose that for good, first run: kubectl delete "
        "validatingadmissionpolicybindings,validatingadmissionpolicies -l app.kubernetes.io/part-of=clubhaul"
    )
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule | {"operations": ["DELETE"]} for rule in rules]},
        # A namespace or a CRD that is already on its way out must be able to finish.
        "validations": [
            {"expression": "has(oldObject.metadata.deletionTimestamp)", "message": message, "reason": "Forbidden"}
        ],
    }
    return with_binding("clubhaul-keep-records", policy)
