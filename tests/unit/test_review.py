"""`clubhaul diff --base --head`, which needs no cluster."""

import json

import pytest

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.rollout import Changes
from clubhaul.content import Folder, list_files
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul.local.review import Review
from clubhaul.sources.configmaps import to_config_maps
from clubhaul_cli.extension.review import as_comment, show_review
from clubhaul_cli.output import Comment
from tests.support.authoring import bundle, csv_file, edit, line_of, pod_of
from tests.support.chart_repository import chart, chart_repository
from tests.support.objects import freeze
from tests.support.programs import clubhaul
from tests.support.rbac import rule
from tests.support.sources import helm  # noqa: F401


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    """Lantern 1.1.0 alone may read Secrets. 2.0.0 renames its Deployment, and needs wick."""
    root = tmp_path_factory.mktemp("review")
    bundle(root / "in", "1.0.0")
    passing = bundle(root / "in", "1.1.0", replaces="1.0.0")
    edit(
        csv_file(passing),
        lambda csv: csv["spec"]["install"]["spec"]["permissions"][0]["rules"].append(rule("get", "secrets")),
    )
    edit(csv_file(bundle(root / "in", "1.2.0", replaces="1.1.0")), lambda csv: pod_of(csv).update(hostNetwork=True))
    last = bundle(root / "in", "2.0.0", replaces="1.2.0")
    edit(csv_file(last), lambda csv: csv["spec"]["install"]["spec"]["deployments"][0].update(name="manager"))
    needs = {"type": "olm.package", "value": {"packageName": "wick", "version": ">=1.0.0"}}
    (last / "metadata/dependencies.yaml").write_text(dump_yaml([{"dependencies": [needs]}]))
    bundle(root / "in", "1.0.0", "wick")
    clubhaul("catalog", "build", root / "in", "--out", root / "catalog")
    return root / "catalog"


def extension(version, name="lantern", **spec):
    source = {"sourceType": "Catalog", "catalog": {"packageName": name, "version": version}}
    return Ref.to(ClusterExtension, name).stub() | {"spec": {"namespace": "ops", "source": source} | spec}


def inline(**values):
    return {"configType": "Inline", "inline": values}


@pytest.fixture
def review(tmp_path, catalog, capsys, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))

    def run(base, head, catalogs=(catalog,)):
        for name, objects in (("base", base), ("head", head)):
            (tmp_path / name).mkdir(exist_ok=True)
            text = objects if isinstance(objects, str) else dump_yaml(objects)
            (tmp_path / name / "all.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
        code = show_review(tmp_path / "base", tmp_path / "head", list(map(str, catalogs)), Comment.json)
        found = json.loads(capsys.readouterr().out)
        assert code == bool(found["problems"])
        return found | {each["name"]: each for each in found["extensions"]}

    return run


def test_a_bump_shows_its_hops_and_also_what_only_a_hop_gains(review):
    wick = extension("1.0.0", "wick")
    (found,) = review([extension("1.0.0"), wick], [extension("1.2.0"), wick])["extensions"]
    assert (found["from"], found["hops"]) == ("1.0.0", ["1.1.0", "1.2.0"])
    assert found["changes"]["imagesAdded"] == ["registry.example/sample/lantern:1.2.0"]
    assert "ServiceAccount ops/lantern, cluster-wide: secrets (get)" in found["changes"]["permissionsGained"]
    assert "host" in found["changes"]["needs"][0]
    assert review([wick], [wick])["extensions"] == []


def patched(patch):
    return {"patches": [{"target": {"kind": "Deployment", "name": "lantern"}, "patch": patch}]}


@pytest.mark.parametrize(
    ("head", "line", "saying"),
    [
        (extension("1.0.0"), "version: 1.0.0", "clubhaul rollback lantern"),
        (extension("9.x"), "version: 9.x", "has no version in 9.x"),
        (extension("2.0.0"), "version: 2.0.0", "needs wick"),
        (extension("1.1.0", namespace="other"), "namespace: other", "namespace cannot be changed from ops"),
        (extension("1.1.0", aproval={}), "aproval", "Did you mean approval?"),
        (extension("1.1.0", config=inline(watchNamspace="a")), "watchNamspace", "Did you mean watchNamespace?"),
        (extension("1.1.0", config=inline(deploymentConfig={"replica": 2})), "replica:", "Did you mean replicas?"),
        (extension("1.1.0", config=inline(deploymentConfig={"replicas": "two"})), "replicas:", "Expected `int"),
        (extension("1.2.0", install=patched("[{op: remove, path: /spec/a/b}]")), "- target", "has no /spec/a"),
        (extension("1.2.0", install=patched("[{op: add, path: /spec/a}]")), "- target", "malformed: it has no value"),
        (extension("2.0.0", dependencies="Automatic", install=patched("{spec: {}}")), "- target", "matches no object"),
    ],
)
def test_what_cannot_be_done_fails_with_its_file_and_line(review, tmp_path, head, line, saying):
    (problem,) = review([extension("1.1.0")], [head])["problems"]
    assert problem.startswith(f"{tmp_path}/head/all.yaml, line {line_of(tmp_path / 'head/all.yaml', line)}: ")
    assert saying in problem


def test_dependencies_come_and_go(review):
    added = review([extension("1.2.0")], [extension("2.0.0", dependencies="Automatic")])
    assert (added["wick"]["hops"], added["wick"]["notes"]) == (["1.0.0"], ["It is added for lantern."])
    both = [extension("2.0.0"), extension("1.0.0", "wick")]
    assert "wick" in review(both, both[:1])["problems"][0]
    assert review(both, both[1:])["lantern"]["uninstalled"]
    assert review(both[:1], both[:1])["ok"]


def test_a_change_may_mend_its_base_or_go_back(review):
    assert review([extension("1.0.0", config=inline(wtch="a"))], [extension("1.0.0")])["ok"]
    assert review("spec: [", [extension("1.0.0")])["ok"]
    back = extension("1.1.0", rollback={"to": "1.0.0", "avoid": ["1.1.0"]})
    assert review([extension("1.1.0")], [back])["lantern"]["hops"] == ["1.0.0"]
    assert review([back], [back])["extensions"] == []


def test_the_folders_own_catalogs_and_policies_count(review, catalog):
    maps, mounts = to_config_maps(Folder(catalog, list_files(catalog)), "all", "clubhaul-system")
    source = {"type": "ConfigMaps", "configMaps": [mount.to_object() for mount in mounts]}
    whole = Ref.to(ClusterCatalog, "all").stub() | {"spec": {"source": source, "hidden": True}}

    def curated(version):
        rules = {"from": "all", "packages": [{"name": "lantern", "version": version}]}
        cut = Ref.to(ClusterCatalog, "approved").stub() | {"spec": {"source": {"type": "Curated", "curated": rules}}}
        return [*maps, whole, cut, extension("*")]

    policy = Ref.to(ExtensionPolicy, "prod").stub() | {"spec": {"automaticUpTo": "Patch", "freezes": freeze(3600)}}
    found = review(curated("1.0.x"), [*curated("<1.2"), policy], ())["lantern"]
    assert (found["hops"], found["notes"][0]) == (["1.1.0"], "1.1.0 waits for approval.")
    assert "The ExtensionPolicy prod has a freeze" in found["notes"][1]


def test_a_bundle_is_reviewed_too(review, tmp_path):
    def packed(version):
        folder = bundle(tmp_path / "bundles", version)
        maps, mounts = to_config_maps(Folder(folder, list_files(folder)), "lantern", "clubhaul-system")
        source = {"type": "ConfigMaps", "configMaps": [mount.to_object() for mount in mounts]}
        named = extension("", source={"sourceType": "Bundle", "bundle": {"name": f"lantern-{version}"}})
        return [*maps, Ref.to(Bundle, f"lantern-{version}").stub() | {"spec": {"source": source}}, named]

    found = review(packed("1.0.0"), packed("1.1.0"), ())["lantern"]
    assert found["changes"]["imagesAdded"] == ["registry.example/sample/lantern:1.1.0"]


@pytest.mark.usefixtures("helm")
def test_a_charts_misspelt_value_fails_and_a_free_one_does_not(review):
    files = {
        "values.yaml": "{replicaCount: 1, labels: {tier: a}}",
        "templates/m.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {{toJson .Values.labels}}}",
    }
    with chart_repository() as repository:
        repository.add(chart("beacon", "1.0.0", files))
        source = {"type": "Helm", "helm": {"url": repository.url}}
        listed = Ref.to(ClusterCatalog, "charts").stub() | {"spec": {"source": source}}

        def with_values(**values):
            return review([listed], [listed, extension("1.0.0", "beacon", config=inline(greeting="hi", **values))], ())

        assert "Did you mean replicaCount?" in with_values(replicaCont=2)["problems"][0]
        assert with_values(labels={"tiers": "b"}, unheardOf=1)["beacon"]["hops"] == ["1.0.0"]


def test_a_comment_fits_and_keeps_users_text_as_text():
    hostile = "```\n</details> @everyone <img src=x>"
    changes = Changes(added=[f"ConfigMap {number} {'x' * 200}" for number in range(300)], images_added=[hostile])
    comment = as_comment([Review(f"op{n}<b>", ["1", "2"], changes) for n in range(40)], [hostile])
    assert len(comment) < 65536
    assert comment.count("<details>") == 40
    outside = "".join(comment.split("````")[::2])
    assert not [text for text in ("@everyone", "<img", "<b>") if text in outside]


@pytest.mark.parametrize(("want", "pins"), [("lantern@2.0.0", ["1.0.0", "2.0.0"]), ("lantern@2.x", [None, "2.x"])])
def test_a_pinned_install_for_git_pins_its_dependency_too(catalog, want, pins):
    items = json.loads(clubhaul("install", want, "--dry-run", "--catalog", catalog, "-ojson").stdout)["items"]
    assert [item["spec"]["source"]["catalog"].get("version") for item in items] == pins
