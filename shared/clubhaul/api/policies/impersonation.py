"""Only those who could act with an extension's rights may write its spec.

An extension acts as its service account. With none, it acts as the applier, which is a cluster admin.
"""

from clubhaul.api.admission import spec_policy
from clubhaul.api.extension import ClusterExtension
from clubhaul.documents import Object

_MAY_IMPERSONATE = (
    "authorizer.group('').resource('serviceaccounts').namespace(object.spec.namespace)"
    ".name(object.spec.serviceAccount.name).check('impersonate').allowed()"
)
_MAY_ESCALATE = (
    "authorizer.group(request.resource.group).resource(request.resource.resource)"
    ".name(object.metadata.name).check('escalate').allowed()"
)


def objects(system_namespace: str) -> list[Object]:
    # The resolver gives a dependency the rights of an extension that has passed this check. The applier adopts.
    services = [f"system:serviceaccount:{system_namespace}:clubhaul-{name}" for name in ("resolver", "applier", "all")]
    ours = f"request.operation == 'CREATE' && request.userInfo.username in {services}"
    with_account = {
        "expression": f"!has(object.spec.serviceAccount) || ({ours}) || {_MAY_IMPERSONATE}",
        "messageExpression": (
            "request.userInfo.username + ' may not impersonate the service account ' + object.spec.namespace + '/' + "
            "object.spec.serviceAccount.name + ', which this extension acts as. Ask for the verb impersonate on it.'"
        ),
    }
    without_account = {
        "expression": f"has(object.spec.serviceAccount) || ({ours}) || {_MAY_ESCALATE}",
        "messageExpression": (
            "request.userInfo.username + ' may not write an extension without spec.serviceAccount, which is applied "
            "with the rights of a cluster admin. Name an account that you may impersonate, or ask for the verb "
            f"escalate on {ClusterExtension.PLURAL}/' + object.metadata.name + '.'"
        ),
    }
    return spec_policy("clubhaul-impersonation", with_account, without_account)


def required_account_objects() -> list[Object]:
    """What the chart adds under `requireServiceAccount`."""
    validation = {
        "expression": "has(object.spec.serviceAccount)",
        "message": "This cluster requires spec.serviceAccount. `clubhaul bundle rbac` prints an account to name there.",
    }
    return spec_policy("clubhaul-require-service-account", validation)
