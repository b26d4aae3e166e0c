"""Which NATS the local stack takes."""

import shutil

import pytest

from clubhaul_dev import programs
from clubhaul_dev.layout import nats_sync


@pytest.mark.skipif(shutil.which("nats-server"), reason="a nats-server on the PATH is always taken")
def test_a_failed_fetch_leaves_the_systems_own_nats_and_is_not_repeated(tmp_path, monkeypatch, capsys):
    own = programs.debian_program("nats-server", "usr/sbin/nats-server")
    (cache := tmp_path / "clubhaul/programs").mkdir(parents=True)
    (cache / "nats-server").symlink_to(own.parents[2])
    (apt := tmp_path / "apt-get").write_text("#!/bin/sh\necho 'E: no network' >&2\nexit 100\n")
    apt.chmod(0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [programs._nats().resolve() for _ in range(2)] == [own.resolve()] * 2
    assert capsys.readouterr().err.count("E: no network") == 1


@pytest.mark.parametrize(("version", "setting"), [("2.9.10", ""), ("2.10.0", "sync_interval: always")])
def test_only_a_server_that_knows_it_is_told_to_sync(tmp_path, version, setting):
    (program := tmp_path / "nats-server").write_text(f"#!/bin/sh\necho 'nats-server: v{version}'\n")
    program.chmod(0o755)
    assert nats_sync(program) == setting
