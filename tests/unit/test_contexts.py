"""Choosing contexts, and showing several."""

import os
import sys

import pytest

from clubhaul.api.names import CONTEXT
from clubhaul.errors import InputError
from clubhaul_cli.connect.contexts import Answers, read_contexts, say_side_by_side
from tests.support.contexts import kubeconfig
from tests.support.in_process import clubhaul


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--context stagin status", "There is no context 'stagin'. Did you mean staging?"),
        ("--context prod approve x --context staging", "`clubhaul approve` works on one cluster at a time"),
        ("audit --all-contexts log", "`clubhaul audit log` works on one cluster at a time"),
        ("status --context prod --all-contexts", "not both"),
        ("status --all-contexts --context-timeout 0", "Give seconds"),
    ],
)
def test_a_choice_that_cannot_be_followed_is_refused(tmp_path, arguments, said):
    env = kubeconfig(tmp_path, {"staging": ({}, {}), "prod": ({}, {})})
    assert said in clubhaul(*arguments.split(), env=env, expect=2).stderr


def test_a_context_is_used_and_does_not_outlast_the_command(tmp_path):
    env = kubeconfig(tmp_path, {"staging": ({}, {}), "prod": ({}, {})})
    assert "the cluster 'prod' has no server" in clubhaul("status", "--context", "prod", env=env, expect=2).stderr
    assert "the cluster 'staging' has no server" in clubhaul("status", env=env, expect=2).stderr


async def test_each_failure_is_its_own_contexts():
    async def read():
        if error := {"refused": InputError("No."), "odd": KeyError("a secret")}.get(CONTEXT.get()):
            raise error
        return CONTEXT.get()

    answers = await read_contexts(["a", "refused", "odd", "b"], read)
    assert answers.read == {"a": "a", "b": "b"}
    assert answers.failed["refused"] == "No."
    assert "KeyError" in answers.failed["odd"]
    assert "secret" not in answers.failed["odd"]


def test_columns_that_do_not_fit_a_terminal_go_below(monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("shutil.get_terminal_size", lambda **_: os.terminal_size((30, 20)))
    monkeypatch.setenv("TERM", "dumb")
    answers = Answers(["first", "second", "third"], {"first": {"op": "1.0.0"}, "third": {}}, {"second": "Down."})
    say_side_by_side("EXTENSION", answers, dict)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows == [["EXTENSION", "first", "second"], ["op", "1.0.0", "?"], [], ["EXTENSION", "third"], ["op", "-"]]
