"""Admission policies with their bindings, and the one around checks of an extension's spec."""

from clubhaul.api.extension import ClusterExtension
from clubhaul.documents import Object

_ADMISSION = "admissionregistration.k8s.io/v1"
_LABELS = {"app.kubernetes.io/part-of": "clubhaul"}


def with_binding(name: str, policy: Object, **binding: Object) -> list[Object]:
    specs = {
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]} | binding,
    }
    return [
        {"apiVersion": _ADMISSION, "kind": kind, "metadata": {"name": name, "labels": dict(_LABELS)}, "spec": spec}
        for kind, spec in specs.items()
    ]


def spec_policy(name: str, *validations: Object) -> list[Object]:
    group = ClusterExtension.API_VERSION.partition("/")[0]
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [ClusterExtension.PLURAL]}
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE", "UPDATE"]}]},
        # Labels and finalizers may change freely, or an extension could not be removed.
        "matchConditions": [
            {"name": "spec-changes", "expression": "oldObject == null || object.spec != oldObject.spec"}
        ],
        "validations": [validation | {"reason": "Forbidden"} for validation in validations],
    }
    return with_binding(name, policy)
