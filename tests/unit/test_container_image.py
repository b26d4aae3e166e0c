"""The files that the Dockerfile installs are enough for the services, and hold no local stack."""

import re
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pathspec
import pytest

from tests.support.data import ROOT
from tests.support.programs import run


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with the image's wheel and the image's dependencies, and without the checkout."""
    context, site = tmp_path_factory.mktemp("context"), tmp_path_factory.mktemp("site")
    # Unlike in Git, a pattern starts at the root.
    lines = [re.sub("^!?", r"\g<0>/", line) for line in (ROOT / ".dockerignore").read_text().splitlines()]
    ignored = pathspec.PathSpec.from_lines("gitignore", lines)
    for name in ("README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, context)
    for name in ("shared", "services"):
        shutil.copytree(
            ROOT / name,
            context / name,
            ignore=lambda at, names: [n for n in names if ignored.match_file(Path(at, n).relative_to(ROOT))],
        )
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=context)
    with zipfile.ZipFile(next(context.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    removed = re.search(r"uninstall --python \S+ (.*)", (ROOT / "Dockerfile").read_text())[1].split()
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith(("clubhaul", *(name.removeprefix("py-") for name in removed))):
            (site / package.name).symlink_to(package)
    env = {"PYTHONPATH": str(site), "KUBECONFIG": str(site / "absent"), "KUBERNETES_SERVICE_HOST": ""}
    return lambda *arguments, **options: run(sys.executable, "-S", *arguments, env=env, cwd=site, **options)


def test_every_module_loads_and_the_services_start(python):
    program = (
        "import importlib, importlib.util, pathlib\n"
        "for path in pathlib.Path().glob('clubhaul*/**/[a-z]*.py'):\n"
        "    importlib.import_module('.'.join(path.with_suffix('').parts))\n"
        "print([name for name in ('clubhaul_applier', 'clubhaul_dev', 'rattler') if importlib.util.find_spec(name)])"
    )
    assert python("-c", program).stdout == "['clubhaul_applier']\n"
    assert "Point KUBECONFIG at a cluster" in python("-m", "clubhaul_cli", "serve", "all", expect=2).stderr


def test_what_needs_the_local_stack_is_absent_or_says_so(python):
    listed = re.findall(r"^  (\w+)  ", python("-m", "clubhaul_cli", "--help").stdout, re.MULTILINE)
    assert "serve" in listed
    assert "dev" not in listed
    assert "No such command 'dev'" in python("-m", "clubhaul_cli", "dev", "up", expect=2).stderr
    check = python("-m", "clubhaul_cli", "catalog", "check", "./old", "./new", "--upgrade", expect=2)
    assert "Install Clubhaul with pip" in check.stderr
