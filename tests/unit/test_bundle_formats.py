import contextlib
import io
import json
import os
import shutil
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clubhaul
from clubhaul.content import list_files, pack
from clubhaul.errors import ConfigError, InputError
from clubhaul.render.formats import check_files, open_bundle
from clubhaul.render.values import check_values
from tests.support import in_process, programs
from tests.support.sources import CHART, config_map, helm, write  # noqa: F401


def cli(*arguments):
    return programs.clubhaul(*arguments, expect=None)


def digest(folder):
    files = open_bundle(folder)
    return pack(files.root, files, None)


def test_plain_objects_without_a_namespace_get_the_extensions(tmp_path):
    role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r, namespace: x}}"
    elsewhere = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: other}}"
    write(tmp_path, {"manifests/a.yaml": config_map("a"), "manifests/b/c.yaml": f"{role}\n---\n{elsewhere}"})
    found = [obj["metadata"].get("namespace") for obj in clubhaul.render_bundle(tmp_path, "operators")]
    assert found == ["operators", None, "other"]
    with pytest.raises(ConfigError, match="takes no configuration"):
        clubhaul.render_bundle(tmp_path, "operators", {"replicas": 2})


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"README.md": "hello"}, "not a bundle"),
        ({"manifests/a.yaml": "# nothing\n"}, "no Kubernetes object"),
        (
            {"manifests/a.yaml": config_map("a"), "manifests/b.yaml": config_map("a")},
            "b.yaml.*also in manifests/a.yaml",
        ),
        ({"manifests/a.yaml": "kind: [\n"}, "manifests/a.yaml, line"),
        ({"manifests/a.yaml": config_map("a"), "metadata/d.yaml": "dependencies: [{type: x}]"}, "type x"),
        ({"Chart.yaml": "name: a"}, "no version"),
        ({"Chart.yaml": "{name: a, version: 1.0.0, type: library}"}, "library chart"),
        (CHART | {"values.schema.json": "{"}, "values.schema.json cannot be used"),
    ],
)
def test_a_fault_is_named(tmp_path, files, complaint):
    with pytest.raises(InputError, match=complaint):
        check_files(open_bundle(write(tmp_path, files)))


def test_a_plain_bundle_may_declare_its_package_and_dependencies():
    files = {"manifests/a.yaml": config_map("a").encode()}
    assert (check_files(files)[0], check_files(files)[1].package) == ("plain+v0", "")
    files["metadata/properties.yaml"] = b"properties: [{type: olm.package, value: {packageName: a, version: 1.2.0}}]"
    files["metadata/dependencies.yaml"] = b"dependencies: [{type: olm.package, value: {packageName: b, version: 1.x}}]"
    facts = check_files(files)[1]
    assert (facts.package, facts.version) == ("a", "1.2.0")
    assert [p.value for p in facts.properties if p.type == "olm.package.required"] == [
        {"packageName": "b", "versionRange": "1.x"}
    ]


def test_litter_and_a_wrapping_folder_do_not_change_the_digest(tmp_path):
    clean = {"manifests/a.yaml": config_map("a")}
    litter = dict.fromkeys(["manifests/.DS_Store", "manifests/._a.yaml", "manifests/a.yaml~", "tests/x.yaml"], "\0")
    write(tmp_path / "wrapped" / "v1", clean | litter)
    (tmp_path / "wrapped/v1/bin").symlink_to(tmp_path)
    assert digest(write(tmp_path / "clean", clean)) == digest(tmp_path / "wrapped")


def test_a_link_out_of_the_folder_is_not_published(tmp_path):
    write(tmp_path, {"private": "key", "bundle/manifests/a.yaml": config_map("a")})
    (tmp_path / "bundle/manifests/b.yaml").symlink_to("a.yaml")
    assert list_files(tmp_path / "bundle") == ["manifests/a.yaml", "manifests/b.yaml"]
    (tmp_path / "bundle/manifests/c.yaml").symlink_to(tmp_path / "private")
    with pytest.raises(InputError, match=r"c\.yaml points outside"):
        open_bundle(tmp_path / "bundle")


def test_a_large_file_is_read_in_pieces_with_true_line_numbers():
    text = "---\n".join(config_map(f"a{n}", "x" * 100_000) for n in range(30))
    assert check_files({"manifests/a.yaml": text.encode()})[0] == "plain+v0"
    with pytest.raises(InputError, match=f"line {text.count(chr(10)) + 2}: .*no kind"):
        check_files({"manifests/a.yaml": f"{text}---\nnot: an object\n".encode()})


@pytest.mark.usefixtures("helm")
class TestCharts:
    def test_values_reach_the_templates_and_test_hooks_are_dropped(self, tmp_path):
        objects = clubhaul.render_bundle(write(tmp_path, CHART), "operators", {"greeting": "no 🙂"}, name="mine")
        assert [(o["metadata"], o["data"]) for o in objects] == [
            ({"name": "mine", "namespace": "operators"}, {"value": "no 🙂"})
        ]

    def test_a_mismatch_names_the_field_and_not_the_value(self, tmp_path):
        with pytest.raises(ConfigError, match=r"config\.inline\.ports\[1\]: .*integer") as caught:
            clubhaul.render_bundle(write(tmp_path, CHART), "operators", {"ports": [80, "hunter2"]})
        assert "hunter2" not in str(caught.value)

    def test_a_packaged_subchart_is_checked_under_its_alias_when_enabled(self, tmp_path):
        parent = "{apiVersion: v2, name: p, version: 1.0.0, dependencies: [%s]}"
        use = "{name: greeter, version: 1.2.0, alias: sub, condition: sub.enabled}"
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            tar.add(write(tmp_path / "sub", CHART), "greeter")
        files = {
            "Chart.yaml": parent % use,
            "charts/greeter.tgz": packed.getvalue(),
            "templates/a.yaml": config_map("a"),
        }
        folder = write(tmp_path / "parent", files)
        assert len(clubhaul.render_bundle(folder, "operators")) == 2
        assert len(clubhaul.render_bundle(folder, "operators", {"sub": {"greeting": 1, "enabled": False}})) == 1
        with pytest.raises(ConfigError, match=r"config\.inline\.sub\.greeting"):
            clubhaul.render_bundle(folder, "operators", {"sub": {"greeting": 1}})

    def test_a_schema_cannot_refer_to_a_local_file(self, tmp_path):
        write(tmp_path, {"other.json": "{}"})
        schema = json.dumps({"$ref": (tmp_path / "other.json").as_uri()})
        with pytest.raises(InputError, match="only references within the file"):
            clubhaul.render_bundle(write(tmp_path / "chart", CHART | {"values.schema.json": schema}), "operators")

    def test_a_template_error_names_its_file(self, tmp_path):
        with pytest.raises(InputError, match=r"templates/bad\.yaml.*set a size"):
            clubhaul.render_bundle(write(tmp_path, CHART | {"templates/bad.yaml": '{{ fail "set a size" }}'}), "a")


def test_a_chart_without_helm_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(clubhaul.ClubhaulError, match="Install Helm"):
        clubhaul.render_bundle(write(tmp_path, CHART), "operators")


def test_validate_and_render_exit_as_documented(tmp_path):
    write(tmp_path, {"manifests/a.yaml": config_map("a")})
    assert json.loads(cli("bundle", "validate", tmp_path, "-o", "json").stdout)["digest"] == digest(tmp_path)
    assert "namespace: team" in cli("bundle", "render", tmp_path, "--namespace", "team").stdout
    write(tmp_path, {"manifests/b.yaml": "kind: [\n"})
    assert cli("bundle", "validate", tmp_path).returncode == 1
    assert cli("bundle", "render", tmp_path, "--namespace", "team").returncode == 2
    shutil.rmtree(tmp_path)
    assert cli("bundle", "validate", tmp_path).returncode == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("count", [1, 12])
def test_files_as_windows_saves_them_give_the_same_objects(tmp_path, encoding, count):
    text = "---\n".join(config_map(f"a{n}", "é" * 100_000) for n in range(count))
    clean = clubhaul.render_bundle(write(tmp_path, {"manifests/a.yaml": text}), "a")
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert clubhaul.render_bundle(write(tmp_path, {"manifests/a.yaml": saved}), "a") == clean


WORDS = st.sampled_from(
    [
        "apiVersion",
        "kind",
        "metadata",
        "name",
        "version",
        "dependencies",
        "properties",
        "type",
        "value",
        "olm.package",
        "olm.gvk",
        "olm.constraint",
        "packageName",
        "annotations",
        "tags",
        "condition",
        "alias",
        "global",
        "$ref",
        "$schema",
        "1.0.0",
        "v1",
        "sub",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)
NAMES = ["Chart.yaml", "values.yaml", "values.schema.json", "charts/sub/Chart.yaml", "charts/sub/values.yaml"]
NAMES += ["charts/a.tgz", "manifests/b.yaml", "metadata/annotations.yaml", "metadata/properties.yaml"]


@settings(max_examples=300)
@given(st.booleans(), st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=2), st.dictionaries(WORDS, VALUES))
def test_odd_files_give_a_clear_error_or_none(chart, changes, values):
    base = CHART | {"charts/sub/Chart.yaml": "name: sub"} if chart else {"manifests/a.yaml": config_map("a")}
    files = {name: text.encode() for name, text in (base | {k: json.dumps(v) for k, v in changes.items()}).items()}
    with contextlib.suppress(InputError):
        assert check_files(files)[0] in ("helm+v3", "plain+v0")
        check_values(files, values)


def test_a_file_of_values_merges_its_documents_and_refuses_a_repeated_key_or_too_many_bytes(tmp_path, helm):  # noqa: F811
    def render(values, **options):
        (file := tmp_path / "values.yaml").write_text(values)
        return in_process.clubhaul("bundle", "render", chart, "-n", "a", "--config", file, "-o", "json", **options)

    shown = CHART["templates/map.yaml"].replace(".Values.greeting", ".Values.a | toJson")
    chart = write(tmp_path / "chart", CHART | {"templates/map.yaml": shown})
    [merged] = json.loads(render("a: {b: 1, c: [2]}\n---\na: {c: [3], d: 4}\n").stdout)["items"]
    assert json.loads(merged["data"]["value"]) == {"b": 1, "c": [3], "d": 4}
    assert "line 3: the key a.b is given twice" in render("a:\n  b: 1\n  b: 2\n", expect=2).stderr
    assert "the key a is given twice" in render('{"a": 1, "a": 2}', expect=2).stderr
    assert "not a mapping" in render("- a: 1\n", expect=2).stderr
    assert "over the limit of 64 MiB" in render("#" * (64 * 2**20 + 1), expect=2).stderr
