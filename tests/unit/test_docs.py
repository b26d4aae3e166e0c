"""Examples in the docs are real: marked ones run, and all commands, resources and links are checked."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from clubhaul import satisfies
from clubhaul.api.definitions import definitions
from clubhaul.api.names import APIS
from clubhaul.documents import parse_documents
from clubhaul.local.cache import cache_folder
from clubhaul_cli.conda import conda_programs
from clubhaul_cli.main import root
from clubhaul_dev.reference import reference_pages, settings_page
from tests.support.data import ROOT
from tests.support.examples import BLOCK, check_step, steps_in
from tests.support.mirrors import plain_registry
from tests.support.programs import run

WRITTEN = sorted(set((ROOT / "docs").rglob("*.md")) - set(reference_pages(ROOT)))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *WRITTEN]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def signing_registry(tmp_path, monkeypatch):
    """A registry for registry.example, and cosign. Afterwards, the catalog that is there must be signed."""
    monkeypatch.setenv("PATH", f"{conda_programs('cosign-2', 'cosign=2.6')}:{os.environ['PATH']}")
    monkeypatch.setenv("COSIGN_PASSWORD", "example")
    # The cache of programs stays, and that of bundles is new.
    (tmp_path / "cache/clubhaul").mkdir(parents=True)
    (tmp_path / "cache/clubhaul/programs").symlink_to(cache_folder("programs"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with plain_registry(tmp_path / "registry") as address:
        monkeypatch.setenv("CLUBHAUL_REGISTRY_MIRRORS", f"registry.example={address}")
        yield
        # Without a trusted root of its own, cosign would fetch Sigstore's.
        (root := tmp_path / "root.json").write_text(
            '{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}'
        )
        options = ("--key", tmp_path / "cosign.pub", "--insecure-ignore-tlog", "--trusted-root", root)
        assert '"registry.example/catalog"' in run("cosign", "verify", *options, f"{address}/catalog:latest").stdout


@pytest.mark.parametrize("page", [p for p in PAGES if "<!-- test -->\n" in p.read_text()], ids=lambda page: page.name)
def test_marked_examples_run(page, tmp_path, request):
    """They run in order, in a scratch copy of the repository's root."""
    if page.name == "publishing.md":
        request.getfixturevalue("signing_registry")
    for entry in ("contracts", "deploy", "docs", "tests"):
        (tmp_path / entry).symlink_to(ROOT / entry)
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    program = ""
    for marked, language, text in BLOCK.findall(page.read_text()):
        if marked and language == "python":
            program += text
            run(sys.executable, "-c", program, cwd=tmp_path, env=env)
        elif marked:
            for command, expected in steps_in(text):
                check_step(
                    command, expected, run("sh", "-c", f"({command}\n) 2>&1", cwd=tmp_path, env=env, expect=None)
                )


@pages
def test_commands_and_their_options_exist(page):
    blocks = "\n".join(text for _, language, text in BLOCK.findall(page.read_text()) if language != "python")
    lines = re.findall(r"^(?:\$ )?(?:\S*/)?clubhaul ([a-z].*)", blocks.replace("\\\n", " "), re.MULTILINE)
    for line in lines + re.findall(r"`clubhaul ([a-z][^`]*)`", page.read_text()):
        words = shlex.split(re.split(r" [|>#&]", line)[0])
        command = root()
        while hasattr(command, "sections") and words:
            command = command.get_command(None, words.pop(0).partition("|")[0])
            assert command, f"clubhaul {line}"
        known = {"--help", *(name for param in command.params for name in (*param.opts, *param.secondary_opts))}
        assert {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= known, f"clubhaul {line}"


def closed(schema):
    """The API server drops a field that it does not know, and an example must not have one."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


@pages
def test_resources_fit_their_crds(page):
    specs = [crd["spec"] for api in APIS for crd in definitions(api)]
    schemas = {spec["names"]["kind"]: spec["versions"][0]["schema"]["openAPIV3Schema"] for spec in specs}
    for _, language, text in BLOCK.findall(page.read_text()):
        for document in parse_documents(text.encode(), page.name) if language == "yaml" else ():
            if isinstance(document.value, dict) and (schema := schemas.get(document.value.get("kind"))):
                jsonschema_rs.validate(closed(schema), document.value)


@pages
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text())):
        assert (page.parent / target).exists(), target


@pages
def test_files_that_are_named_exist(page):
    named = re.findall(r"`((?:contracts|deploy|services|shared|tests)/[\w./-]*)`", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_site_builds_with_every_page_and_anchor(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    contents = Path(shutil.copy(ROOT / "mkdocs.yml", tmp_path)).read_text()
    run(sys.executable, "-m", "zensical", "build", "--strict", cwd=tmp_path)
    assert 'id="deploymentconfig"' in (tmp_path / "dist/site/reference/fields/index.html").read_text()
    written = {str(page.relative_to(ROOT / "docs")) for page in (ROOT / "docs").rglob("*.md")}
    assert set(re.findall(r"- (\S+\.md)", contents)) == written


def test_the_reference_matches_the_code():
    stale = [path.name for path, text in reference_pages(ROOT).items() if path.read_text() != text]
    assert stale == [], "run `make generate`"
    assert "|  |\n" not in settings_page(), "a setting has no docstring"


@pytest.mark.parametrize(
    ("written", "admitted", "refused"),
    [
        ("~1.2.0", "1.2.9", "1.3.0"),
        ("^1.2.3", "1.9.0", "2.0.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        (">=1.2 <2", "1.9.0", "1.9.1-rc1"),
        ("1.x, !=1.4.0", "1.4.1", "1.4.0"),
        ("1.2.x || 2.x", "2.1.0", "1.3.0"),
    ],
)
def test_ranges_mean_what_the_manual_says(written, admitted, refused):
    assert f"`{written}`" in (ROOT / "docs/concepts/resolution.md").read_text()
    assert satisfies(admitted, written, grammar="user")
    assert not satisfies(refused, written, grammar="user")


def test_ci_runs_a_test_of_each_guarantee():
    sources = "".join(path.read_text() for path in (ROOT / "tests/e2e").glob("test_*.py"))
    tested = set(re.findall(r"(?<!mark\.slow\n)^def test_guarantee_(\d+)_", sources, re.M))
    assert tested == set(re.findall(r"^\| (\d+) \|", (ROOT / "docs/concepts/architecture.md").read_text(), re.M))
    assert len(tested) == 10
