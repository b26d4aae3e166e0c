"""How GitOps tools read a status: Argo CD's checks in Lua 5.1, its dialect, and kstatus as Helm 4 has it built in."""

import re

import yaml

from clubhaul.documents import dump_yaml
from clubhaul_dev.programs import debian_program
from tests.support.data import ROOT
from tests.support.programs import run

_CHECKS = yaml.safe_load((ROOT / "deploy/helm/files/argocd-health.yaml").read_text())["data"]


def _lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{_lua(key)}]={_lua(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(_lua, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    return "nil" if value is None else str(value).lower()


def argo_health(obj):
    """The status and the message. As under Argo CD, the check cannot use the libraries for strings or files."""
    check = _CHECKS[f"resource.customizations.health.{obj['apiVersion'].partition('/')[0]}_{obj['kind']}"]
    program = f"""
        local check = setfenv(assert(loadstring({_lua(check)})), {{obj = {_lua(obj)}, ipairs = ipairs}})
        debug.setmetatable("", nil)
        local health = check()
        io.write(health.status .. "\\n" .. health.message)
    """
    status, _, message = run(debian_program("lua5.1", "usr/bin/lua5.1"), "-", input=program).stdout.partition("\n")
    return status, message


def kstatus(stack, obj, seconds):
    """Apply an object with `helm --wait`, and return the status that ended the wait or outlasted it."""
    (chart := stack.scratch()).joinpath("templates").mkdir()
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: object, version: 1.0.0}")
    (chart / "templates/object.yaml").write_text(dump_yaml([obj]))
    release = f"{obj['kind'].lower()}-{obj['metadata']['name']}"
    options = ("--install", "--wait=watcher", f"--timeout={seconds}s")
    done = run(stack.folder / "bin/helm", "upgrade", release, chart, *options, env=stack.env, expect=None)
    if done.returncode == 0:
        return "Current"
    found = re.search(r"status: (\w+)", done.stderr)
    assert found, done.stderr
    return found[1]
