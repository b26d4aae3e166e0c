from clubhaul.install.diff import difference

RBAC = "rbac.authorization.k8s.io/v1"


def granting(resources, verbs, namespace=None, name="role"):
    kind = "Role" if namespace else "ClusterRole"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    rules = [{"apiGroups": [""], "resources": resources, "verbs": verbs}]
    subjects = [{"kind": "ServiceAccount", "name": "bot", "namespace": "ops"}]
    binding = {"roleRef": {"kind": kind, "name": name}, "subjects": subjects}
    return [
        {"apiVersion": RBAC, "kind": kind, "metadata": metadata, "rules": rules},
        {"apiVersion": RBAC, "kind": f"{kind}Binding", "metadata": metadata, **binding},
    ]


def test_only_what_was_not_allowed_before_is_gained():
    def gained(old, new):
        return difference(old, new).permissions_gained

    assert gained(granting(["pods"], ["get"]), granting(["pods", "secrets"], ["get", "list"])) == [
        "ServiceAccount ops/bot, cluster-wide: pods (list)",
        "ServiceAccount ops/bot, cluster-wide: secrets (get, list)",
    ]
    assert gained(granting(["*"], ["*"]), granting(["secrets"], ["get"], "a", name="renamed")) == []
    assert gained(granting(["pods"], ["get"], "a"), granting(["pods"], ["get"])) != []
    assert gained(granting(["*"], ["*"]), granting([], [], name="cluster-admin")[1:]) == [
        "ServiceAccount ops/bot, cluster-wide: all that the ClusterRole cluster-admin allows"
    ]


def test_objects_and_images_are_listed_and_values_are_not():
    def release(tag, extra):
        pod = {"template": {"spec": {"containers": [{"image": f"registry.example/a:{tag}"}]}}}
        return [
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "namespace": "n"}, "spec": pod},
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": f"hush{tag}"}},
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": extra}},
        ]

    found = difference(release(1, "old"), release(2, "new"))
    assert (found.added, found.removed) == (["ConfigMap new"], ["ConfigMap old"])
    assert found.changed == ["Deployment n/a (spec.template.spec.containers)", "Secret s (stringData.key)"]
    assert (found.images_added, found.images_removed) == (["registry.example/a:2"], ["registry.example/a:1"])
