"""Admission policies, which stand where other operators run a webhook."""

from clubhaul.api.bundle import INTERNAL_LABEL, Bundle
from clubhaul.api.content_access import content_roles
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.names import Api, Names, api
from clubhaul.api.resolution import REQUIRED_BY_ANNOTATION
from clubhaul.documents import Object

_ADMISSION = "admissionregistration.k8s.io/v1"
_LABELS = {"app.kubernetes.io/part-of": "clubhaul"}
_FIELDS = ("approved", "digest", "by", "override.?version", "override.?reason")
_MAY_IMPERSONATE = (
    "authorizer.group('').resource('serviceaccounts').namespace(object.spec.namespace)"
    ".name(object.spec.serviceAccount.name).check('impersonate').allowed()"
)
_MAY_ESCALATE = (
    "authorizer.group(request.resource.group).resource(request.resource.resource)"
    ".name(object.metadata.name).check('escalate').allowed()"
)


def with_binding(name: str, policy: Object, **binding: Object) -> list[Object]:
    specs = {
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]} | binding,
    }
    return [
        {"apiVersion": _ADMISSION, "kind": kind, "metadata": {"name": name, "labels": dict(_LABELS)}, "spec": spec}
        for kind, spec in specs.items()
    ]


def spec_policy(extensions: Names, name: str, *validations: Object) -> list[Object]:
    rule = {"apiGroups": [extensions.group], "apiVersions": ["*"], "resources": [extensions.plural]}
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


def policies(namespace: str, under: Api | None = None) -> list[Object]:
    """With their bindings, and the roles by which content is reached. `namespace` is Clubhaul's."""
    extensions = (under or api()).extension
    return [
        *_approver(extensions),
        *_binding_policies(extensions),
        *_config_maps_in_use(namespace),
        *content_roles(namespace),
        *_impersonation(extensions, namespace),
    ]


def _approver(extensions: Names) -> list[Object]:
    """An approval carries no name but that of the user who last changed it.

    A restore creates it again under that name. Whoever may act as that user could write it anyway.
    """
    restored = "authorizer.group('').resource('users').name(object.spec.approval.by).check('impersonate').allowed()"
    same = " && ".join(f"{_value('object', field)} == {_value('oldObject', field)}" for field in _FIELDS)
    validation = {
        "expression": f"{_value('object', 'by')} in ['', request.userInfo.username] || "
        f"(oldObject == null ? {restored} : {same})",
        "messageExpression": (
            "'spec.approval.by names ' + object.spec.approval.by + ', and ' + request.userInfo.username + "
            "' is changing the approval. Set it to your own name, or to an empty string, as Git does.'"
        ),
    }
    return spec_policy(extensions, "clubhaul-approver", validation)


def _value(root: str, field: str) -> str:
    return f"{root}.spec.?approval.?{field}.orValue('')"


def _binding_policies(extensions: Names) -> list[Object]:
    """It is tried for each ExtensionPolicy."""
    names = ExtensionPolicy.names()
    may_update = f"authorizer.group('{names.group}').resource('{names.plural}').name(params.metadata.name)"
    overrides = " || ".join(
        f"{_value('object', field)} != (oldObject == null ? '' : {_value('oldObject', field)})"
        for field in _FIELDS[-2:]
    )
    acts = {
        "override it": f"has(object.spec.approval) && has(object.spec.approval.override) && ({overrides}) && "
        f"({_selected('object')} || {_is_dependency('object')})",
        "take an extension out of it": f"oldObject != null && !({_selected('object')}) && ({_selected('oldObject')} || "
        f"({_is_dependency('oldObject')} && !{_is_dependency('object')}))",
    }
    rule = {"apiGroups": [extensions.group], "apiVersions": ["*"], "resources": [extensions.plural]}
    policy = {
        # The API server finds a new CRD only after a while. With Fail, it would refuse every extension until then.
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": names.api_version, "kind": names.kind},
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE", "UPDATE"]}]},
        "matchConditions": [{"name": "binding", "expression": "has(params.spec.binding) && params.spec.binding"}],
        "validations": [
            {
                "expression": f"!({condition}) || {may_update}.check('update').allowed()",
                "messageExpression": "'The ExtensionPolicy ' + params.metadata.name + ' is binding, and ' + "
                f"request.userInfo.username + ' may not {act}. Ask someone who may update that policy.'",
                "reason": "Forbidden",
            }
            for act, condition in acts.items()
        ],
    }
    return with_binding(
        "clubhaul-binding-policies", policy, paramRef={"selector": {}, "parameterNotFoundAction": "Allow"}
    )


def _selected(root: str) -> str:
    labels, wanted = f"{root}.metadata.?labels.orValue({{}})", "params.spec.?selector.?matchLabels.orValue({})"
    met = f"e.key in {labels} && (e.operator in ['Exists', 'DoesNotExist'] || {labels}[e.key] in e.?values.orValue([]))"
    return (
        f"({wanted}.all(k, k in {labels} && {labels}[k] == {wanted}[k]) && "
        f"params.spec.?selector.?matchExpressions.orValue([]).all(e, ({met}) == (e.operator in ['In', 'Exists'])))"
    )


def _is_dependency(root: str) -> str:
    """It is under the policies of those who need it, which admission cannot see."""
    return f"({root}.metadata.?annotations.orValue({{}})[?'{REQUIRED_BY_ANNOTATION}'].orValue('').matches('[^, ]'))"


def _config_maps_in_use(system_namespace: str) -> list[Object]:
    """A ConfigMap that a Bundle names cannot be deleted, since lost content is read from it again."""
    policy = {
        # The policy can outlive the CRD. With Fail, it would then deny every deletion that it matches.
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": Bundle.names().api_version, "kind": "Bundle"},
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


def _impersonation(extensions: Names, system_namespace: str) -> list[Object]:
    """Only those who could act with an extension's rights may write its spec.

    An extension acts as its service account. With none, it acts as the applier, which is a cluster admin.
    """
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
            f"escalate on {extensions.plural}/' + object.metadata.name + '.'"
        ),
    }
    return spec_policy(extensions, "clubhaul-impersonation", with_account, without_account)


def required_account_objects(under: Api) -> list[Object]:
    """What the chart adds under `requireServiceAccount`."""
    validation = {
        "expression": "has(object.spec.serviceAccount)",
        "message": "This cluster requires spec.serviceAccount. `clubhaul bundle rbac` prints an account to name there.",
    }
    return spec_policy(under.extension, "clubhaul-require-service-account", validation)
