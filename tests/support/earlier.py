import subprocess

import pytest

from tests.support.data import ROOT

RELEASES = {"0.1.0": "f9c87cd", "0.2.0": "9c37d68"}


def unpack_release(folder, commit=RELEASES["0.1.0"]):
    """The tree of an earlier release, by default 0.1.0, from the Git history."""
    if subprocess.run(["git", "cat-file", "-e", commit], cwd=ROOT, capture_output=True).returncode:
        pytest.skip(f"the Git history lacks the commit {commit}")
    folder.mkdir(exist_ok=True)
    tree = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=tree, check=True)
    return folder
