"""Who may upload and download content: whoever RBAC allows `update` or `get` on bundles/content.

A kubeconfig may hold no token, and one that it holds should not travel to a pod. So the command line asks for a short
token of one of two accounts, which only the unpacker accepts. The two Roles here are for binding people to.
"""

from clubhaul.documents import Object

AUDIENCE = "clubhaul-content"
# The account that stands in for a user, by verb.
ACCOUNTS = {"get": "clubhaul-download", "update": "clubhaul-upload"}
# The unpacker's Service and port, as the API server's proxy names them.
SERVICE = "clubhaul-unpacker:8081"
# That proxy removes the Authorization header.
TOKEN_HEADER = "Clubhaul-Token"
_RBAC = "rbac.authorization.k8s.io"


def content_roles(system_namespace: str) -> list[Object]:
    return [obj for verb, name in ACCOUNTS.items() for obj in _for_verb(verb, name, system_namespace)]


def _for_verb(verb: str, name: str, namespace: str) -> list[Object]:
    everywhere = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": name}}
    here = {"metadata": {"name": name, "namespace": namespace}}
    content = {"apiGroups": ["clubhaul.dev"], "resources": ["bundles/content"], "verbs": [verb]}
    token = {"apiGroups": [""], "resources": ["serviceaccounts/token"], "resourceNames": [name], "verbs": ["create"]}
    # The route alone gives nothing: the unpacker checks the token.
    route = {"apiGroups": [""], "resources": ["services/proxy"], "resourceNames": [SERVICE], "verbs": [verb]}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", **here, "automountServiceAccountToken": False},
        {"kind": "ClusterRole", **everywhere, "rules": [content]},
        {
            "kind": "ClusterRoleBinding",
            **everywhere,
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        },
        {"apiVersion": f"{_RBAC}/v1", "kind": "Role", **here, "rules": [token, route]},
    ]
