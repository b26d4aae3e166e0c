import os
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support.data import real_data

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
_running, _stacks = ExitStack(), []


def pytest_configure():
    # The control plane's programs trade memory for a sixth of their CPU time.
    os.environ.setdefault("GOGC", "400")
    if not (shutil.which("git") and shutil.which("ssh")):
        from clubhaul_cli.conda import conda_programs

        os.environ["PATH"] += f"{os.pathsep}{conda_programs('git-and-ssh', 'git', 'openssh')}"


def pytest_unconfigure():
    _running.close()


@pytest.fixture(scope="session")
def data():
    return real_data()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs a group's tests in a row. A file is a group, unless it names one that it shares a stack with."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}-{item.path.stem}"))
    order = {group: place for place, group in enumerate(dict.fromkeys(map(_group, items)))}
    items.sort(key=lambda item: order[_group(item)])


def _group(item):
    return item and item.get_closest_marker("xdist_group").args[0]


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    if _group(nextitem) != _group(item):
        _stacks.clear()
        _running.close()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """One local stack for a group of tests, which use names of their own."""
    from tests.support.stack import running_stack

    if not _stacks:
        _stacks.append(_running.enter_context(running_stack(tmp_path_factory.mktemp("stack"))))
    return _stacks[0]
