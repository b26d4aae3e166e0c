"""The demo, from the built wheel and from outside the checkout."""

import signal
import subprocess
import sys

import pytest

from tests.support.installed import built_wheel, install, processes_under
from tests.support.programs import CLUBHAUL, run
from tests.support.waiting import eventually


@pytest.mark.slow
def test_the_wheel_runs_the_demo(tmp_path):
    programs = install(built_wheel(tmp_path), tmp_path)
    shown = run(programs / "clubhaul", "dev", "demo", cwd=tmp_path, env={"TMPDIR": str(tmp_path)}).stdout
    assert "CrashLoopBackOff" in shown
    assert "lantern 1.1.0 -> 1.2.1" in shown
    assert "decisions came out the same" in shown
    assert not processes_under(tmp_path)
    assert not list(tmp_path.glob("clubhaul-demo-*"))


def test_ctrl_c_leaves_no_process_behind(tmp_path):
    with subprocess.Popen([CLUBHAUL, "dev", "up", "--dir", tmp_path], stderr=subprocess.PIPE, text=True) as command:
        eventually((tmp_path / "kube-apiserver.pid").exists)
        assert processes_under(tmp_path)
        command.send_signal(signal.SIGINT)
        assert "Traceback" not in command.communicate()[1]
    assert command.returncode == 130
    assert not processes_under(tmp_path)


def test_down_spares_a_process_that_took_over_a_pid(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (tmp_path / "etcd.pid").write_text(str(bystander.pid))
        assert "Nothing runs" in run(CLUBHAUL, "dev", "down", "--dir", tmp_path).stderr
        assert bystander.poll() is None


def test_a_program_that_cannot_be_fetched_is_named(tmp_path):
    (tmp_path / "bin").mkdir()
    script = (
        "from clubhaul_dev.programs import debian_program\n"
        "try: debian_program('no-such-server', 'usr/sbin/no-such-server')\n"
        "except Exception as error: print(error)"
    )
    said = run(sys.executable, "-c", script, env={"PATH": str(tmp_path / "bin")}).stdout
    assert "Install no-such-server and put it on the PATH" in said
