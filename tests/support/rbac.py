"""Small Kubernetes objects for tests of scopes and permissions."""

RBAC = "rbac.authorization.k8s.io"


def plain(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields


def rule(verbs, resources, group="", names=""):
    named = {"resourceNames": names.split()} if names else {}
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()} | named


def role(name, *rules, namespace=None):
    return plain(f"{RBAC}/v1", "Role" if namespace else "ClusterRole", name, namespace, rules=list(rules))


def binding(name, role_name, *subjects, namespace=None, role_kind="ClusterRole"):
    reference = {"apiGroup": RBAC, "kind": role_kind, "name": role_name}
    kind = "RoleBinding" if namespace else "ClusterRoleBinding"
    return plain(f"{RBAC}/v1", kind, name, namespace, roleRef=reference, subjects=list(subjects))


def crd(kind, group="example.com", version="v1"):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "names": {"kind": kind, "plural": plural},
        "scope": "Namespaced",
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    return plain("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def names(objects):
    return [obj["metadata"]["name"] for obj in objects]
