"""A key that would be passed over is named, with its line and what was meant."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clubhaul.documents import dump_yaml, parse_documents
from tests.support.curation import api, chain, package, save
from tests.support.in_process import clubhaul
from tests.support.sources import write

SOURCE = [*package("a", stable=chain("a", "1.0.0", "2.0.0", "3.0.0")), *package("b", stable=chain("b", "1.0.0"))]
IMAGE_SET = """kind: ImageSetConfiguration
apiVersion: mirror.openshift.io/v2alpha1
mirror:
  operators:
  - catalog: registry.example/catalog:v1
"""
EXTENSION = """apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata:
  name: a
spec:
  namespace: a
  source:
    sourceType: Catalog
    catalog:
      packageName: a
"""


@pytest.fixture
def given_to(tmp_path):
    def run(command, text, *options, expect=0):
        (tmp_path / "f.yaml").write_text(text)
        source = save(tmp_path / "c.json", SOURCE)
        start = ("plan", "--catalog", source) if command == "plan" else ("catalog", "curate", source)
        return clubhaul(*start, "-f", tmp_path / "f.yaml", *options, expect=expect)

    return run


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            IMAGE_SET + "  packages:\n  - name: a",
            "line 6: the key packages is not known in mirror. It belongs in mirror.operators:",
        ),
        (IMAGE_SET + "    packages:\n  - name: a", "line 7: the key name .* belongs in mirror.operators.packages"),
        (IMAGE_SET + "    package:\n    - name: a", "line 6.*Did you mean packages"),
        (IMAGE_SET + "    packages:\n    - name: a\n      name: b", "line 8: the key name is given twice"),
        (IMAGE_SET + "    packages:\n    - name: a\n      channels: stable", "line 8.*Expected `array`"),
        (IMAGE_SET + "  - packages: [{name: a}]", "names no catalog"),
        (IMAGE_SET + "\tfull: true", "line 6.*tab"),
        ("kind: Subscription\nspec:\n  name: a\n  chanel: fast", "line 4.*Did you mean channel"),
        (
            "kind: ClusterCatalog\nspec:\n  source:\n    curated: {from: x}\n    packages: []",
            "line 5.*in spec.source.curated",
        ),
    ],
)
def test_rule_files(given_to, text, words):
    assert re.search(words, given_to("curate", text, expect=2).stderr)


@pytest.mark.parametrize("command", ["plan", "curate"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        *(
            (EXTENSION + " " * spaces + "version: 1.0.0", "line 11: the key version.*in spec.source.catalog")
            for spaces in (0, 2, 4)
        ),
        (EXTENSION + "      channel: stable", "line 11.*Did you mean channels"),
        (EXTENSION + EXTENSION, "line 11: the key apiVersion is given twice"),
        (EXTENSION + "---\n" + EXTENSION.replace("Extension", "Extention"), "line 13.*Did you mean ClusterExtension"),
    ],
)
def test_extensions(given_to, command, text, words):
    assert re.search(words, given_to(command, text, expect=2).stderr)


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("bundles: [{name: a.v1.0.0}]", ["a.v1.0.0"]),
        ("channels: [{name: stable, minBundle: a.v2.0.0}]", ["a.v2.0.0", "a.v3.0.0"]),
    ],
)
def test_bundles_by_name_and_what_is_not_acted_on(given_to, tmp_path, rule, kept):
    text = f"{IMAGE_SET}    packages:\n    - name: a\n      {rule}\n  blockedImages: [{{name: x}}]\n  helm: {{}}\n"
    done = given_to("curate", text, "-o", "json", "--images", tmp_path / "list")
    assert json.loads(done.stdout)["packages"]["a"]["channels"] == {"stable": kept}
    assert "not acted on: mirror.blockedImages." in done.stderr
    assert "a has bundles that list no related images" in done.stderr
    assert "no bundle a.x" in given_to("curate", text.replace("a.v", "a.x"), expect=1).stderr


def test_a_package_that_may_be_in_an_unreadable_file_is_unusable_input(tmp_path):
    whole = save(tmp_path / "c.json", SOURCE)
    torn = write(tmp_path / "torn", {"a.yaml": dump_yaml(SOURCE[:5]), "b.yaml": "schema: olm.package\n\tname: b"})
    for arguments in (
        ("plan", "b", "--catalog", torn),
        ("catalog", "show", "b", "--catalog", torn),
        ("catalog", "curate", torn, "--keep", "b"),
        ("catalog", "diff", whole, torn),
        ("catalog", "check", whole, torn),
    ):
        assert "b.yaml, line 2" in clubhaul(*arguments, expect=2).stderr
    clubhaul("plan", "a", "--catalog", torn)
    clubhaul("catalog", "validate", torn, expect=1)


def test_a_want_is_planned_as_the_extension_that_it_would_become(tmp_path):
    def modes(*supported):
        return {
            "type": "olm.csv.metadata",
            "value": {"installModes": [{"type": m, "supported": True} for m in supported]},
        }

    blobs = package("wide", {"1.0.0": [modes("AllNamespaces"), api("Bucket", required=True)]}, s=chain("wide", "1.0.0"))
    blobs += package("narrow", {"1.0.0": [modes("OwnNamespace"), api("Bucket")]}, s=chain("narrow", "1.0.0"))
    source, file = save(tmp_path / "c.json", blobs), tmp_path / "f.yaml"
    file.write_text(EXTENSION.replace(": a", ": wide"))
    said = clubhaul("plan", "wide", "--catalog", source, expect=1).stdout
    assert "watches all namespaces" in said
    assert said == clubhaul("plan", file, "--catalog", source, expect=1).stdout


keys = st.sampled_from(["a", "b", "c d", "y"])
values = st.recursive(
    st.just(0), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=8
)


@given(st.lists(st.dictionaries(keys, values, min_size=1), min_size=1, max_size=3), st.booleans())
def test_every_key_is_found_on_its_line(documents, as_json):
    text = "\n".join(json.dumps(d, indent="\t") for d in documents) if as_json else dump_yaml(documents)

    def check(document, value, steps):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value or ()):
            if isinstance(key, str):
                assert re.search(rf'\b{key}"?:', text.split("\n")[document.line_of(*steps, key) - 1])
                lines.append(document.line_of(*steps, key))
            check(document, member, (*steps, key))

    lines = []
    for document in parse_documents(text.encode(), "f"):
        check(document, document.value, ())
    assert lines == sorted(set(lines))


@pytest.mark.parametrize(
    "command",
    [
        "crd check {big} {big}",
        "catalog curate {catalog} -f {big}",
        "plan --catalog {catalog} -f {big}",
        "audit verify --from {catalog} --key {big}",
        "passwords reader --ca-file {big}",
    ],
)
def test_a_file_past_the_limit_is_refused(command, tmp_path):
    with (big := tmp_path / "big.yaml").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    done = clubhaul(*command.format(big=big, catalog=save(tmp_path / "c.json", SOURCE)).split(), expect=2)
    assert f"{big} is over the limit of 64 MiB" in done.stderr
