"""The demo, from the built wheel and from outside the checkout."""

import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil

from tests.support.data import ROOT
from tests.support.programs import CLUBHAUL, run
from tests.support.waiting import eventually

UV = Path(sys.executable).with_name("uv")


def processes_under(folder):
    marks = (
        (p.pid, (p.info["environ"] or {}).get("CLUBHAUL_DEV_PROCESS", "")) for p in psutil.process_iter(["environ"])
    )
    return [pid for pid, mark in marks if mark.startswith(str(folder))]


def test_the_wheel_runs_the_demo(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    run(UV, "venv", "--offline", "--python", sys.executable, tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(UV, "pip", "install", "--offline", "--no-deps", "--python", python, *tmp_path.glob("*.whl"))
    # A path in a .pth file lends the dependencies, and not the link to the checkout.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import clubhaul; print(clubhaul.__file__)", cwd=tmp_path).stdout.startswith(str(packages))

    shown = run(tmp_path / "venv/bin/clubhaul", "dev", "demo", cwd=tmp_path, env={"TMPDIR": str(tmp_path)}).stdout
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
        "from clubhaul_cli.dev.programs import debian_program\n"
        "try: debian_program('no-such-server', 'usr/sbin/no-such-server')\n"
        "except Exception as error: print(error)"
    )
    said = run(sys.executable, "-c", script, env={"PATH": str(tmp_path / "bin")}).stdout
    assert "Install no-such-server and put it on the PATH" in said
