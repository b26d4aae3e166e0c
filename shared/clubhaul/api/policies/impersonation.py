"""An extension acts as its service account, so only those who could act as that account may write its spec."""

from clubhaul.api.extension import ClusterExtension
from clubhaul.documents import Object

_ADMISSION = "admissionregistration.k8s.io/v1"
_MAY_IMPERSONATE = (
    "authorizer.group('').resource('serviceaccounts').namespace(object.spec.namespace)"
    ".name(object.spec.serviceAccount.name).check('impersonate').allowed()"
)


def objects(system_namespace: str) -> list[Object]:
    # The resolver creates extensions for dependencies, with the account of one that has passed this check.
    ours = f"request.operation == 'CREATE' && 'system:serviceaccounts:{system_namespace}' in request.userInfo.groups"
    validation = {
        "expression": f"!has(object.spec.serviceAccount) || ({ours}) || {_MAY_IMPERSONATE}",
        "messageExpression": (
            "request.userInfo.username + ' may not impersonate the service account ' + object.spec.namespace + '/' + "
            "object.spec.serviceAccount.name + ', which this extension acts as. Ask for the verb impersonate on it.'"
        ),
    }
    return _policy("clubhaul-impersonation", validation)


def required_account_objects() -> list[Object]:
    """What the chart adds under `requireServiceAccount`."""
    validation = {
        "expression": "has(object.spec.serviceAccount)",
        "message": "This cluster requires spec.serviceAccount. `clubhaul bundle rbac` prints an account to name there.",
    }
    return _policy("clubhaul-require-service-account", validation)


def _policy(name: str, validation: Object) -> list[Object]:
    group = ClusterExtension.API_VERSION.partition("/")[0]
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [ClusterExtension.PLURAL]}
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE", "UPDATE"]}]},
        # Labels and finalizers may change freely, or an extension could not be removed.
        "matchConditions": [
            {"name": "spec-changes", "expression": "oldObject == null || object.spec != oldObject.spec"}
        ],
        "validations": [validation | {"reason": "Forbidden"}],
    }
    specs = {
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]},
    }
    return [{"apiVersion": _ADMISSION, "kind": k, "metadata": {"name": name}, "spec": v} for k, v in specs.items()]
