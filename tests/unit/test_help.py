"""Every command is listed for its reader, and shows an example that it would accept."""

import re
import shlex
import sys

import pytest

from clubhaul_cli.help_text import summary_of
from clubhaul_cli.main import root
from tests.support.in_process import clubhaul
from tests.support.programs import CLUBHAUL, run


def commands(group, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*path, name), command, group
        if hasattr(command, "sections"):
            yield from commands(command, (*path, name))


def test_every_command_has_examples_that_fit_its_arguments():
    for path, command, _ in [((), root(), None), *commands(root())]:
        assert command.examples, f"{path} has no Examples in its docstring"
        for example in command.examples:
            program, *words = shlex.split(re.split(r" +[|>#&]", example)[0])
            assert (program, *words[: len(path)]) == ("clubhaul", *path)
            named = root()
            while hasattr(named, "sections"):
                named = named.get_command(None, words.pop(0))
            context = named.context_class(named)
            given, left_over, _ = named.make_parser(context).parse_args(words)
            assert not left_over, example
            assert all(given.get(parameter.name) for parameter in named.params if parameter.required), example


def test_a_list_shows_the_first_sentence_of_each_commands_help():
    for path, command, group in commands(root()):
        assert group.summary(path[-1]) == summary_of(command.help)


def test_every_command_is_listed_under_who_uses_it():
    assert "Commands" not in root().sections, "add it to SECTIONS in commands/__init__.py"
    assert re.search(r"For auditors:\n  audit +Read", clubhaul("--help").stdout)


def test_the_list_loads_none_of_the_work():
    probe = "import sys; from clubhaul_cli.main import main\ntry: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    loaded = run(sys.executable, "-c", probe, "--help").stderr.split()
    assert [
        name
        for name in loaded
        if name.startswith(
            (
                "clubhaul_cli.extension",
                "clubhaul_cli.catalog",
                "clubhaul.publish",
                "clubhaul.mirror",
                "pydantic",
                "aiohttp",
            )
        )
    ] == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("instal", "install"), ("list", "status or catalog list"), ("delete", "uninstall"), ("audit verfy", "verify")],
)
def test_a_mistyped_or_borrowed_command_gets_the_nearest(typed, meant):
    assert f"Did you mean {meant}" in clubhaul(*typed.split(), expect=2).stderr


def test_as_a_plugin_it_goes_by_kubectls_name():
    said = run(CLUBHAUL.with_name("kubectl-clubhaul"), "install", "--help").stdout
    assert said.startswith("Usage: kubectl clubhaul install")
    assert "\n  kubectl clubhaul install cert-manager\n" in said


def test_help_and_version_are_also_words_as_in_helm():
    assert clubhaul("help", "audit", "log").stdout == clubhaul("audit", "log", "--help").stdout
    assert run(CLUBHAUL, "version").stdout == run(CLUBHAUL, "--version").stdout
