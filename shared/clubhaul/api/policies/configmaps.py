"""A ConfigMap that a Bundle names cannot be deleted, since lost content is read from it again."""

from clubhaul.api.admission import with_binding
from clubhaul.api.bundle import INTERNAL_LABEL, Bundle
from clubhaul.documents import Object


def objects(system_namespace: str) -> list[Object]:
    policy = {
        # The policy can outlive the CRD. With Fail, it would then deny every deletion that it matches.
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": Bundle.API_VERSION, "kind": "Bundle"},
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": system_namespace}},
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["configmaps"]}
            ],
        },
        "validations": [
            {
                "expression": "!has(params.spec.source.configMaps) || "
                "params.spec.source.configMaps.all(m, m.configMap.name != oldObject.metadata.name)",
                "messageExpression": "'The Bundle ' + params.metadata.name + ' uses this ConfigMap. "
                "Delete that Bundle first, which loses its content.'",
                "reason": "Forbidden",
            }
        ],
    }
    bundles = {
        "selector": {"matchExpressions": [{"key": INTERNAL_LABEL, "operator": "DoesNotExist"}]},
        "parameterNotFoundAction": "Allow",
    }
    return with_binding("clubhaul-configmaps-in-use", policy, paramRef=bundles)
