"""The entry point. The modules under `commands` declare the commands, and are loaded only when they are asked for."""

import contextvars
import gc
import importlib
import io
import pkgutil
import sys
from functools import cached_property
from types import ModuleType
from typing import Any

import typer
from typer._click.exceptions import UsageError
from typer.core import TyperCommand, TyperGroup

from clubhaul.documents.text import nearest_names, one_of
from clubhaul.errors import ClubhaulError, RejectedError
from clubhaul_cli import commands
from clubhaul_cli.connect.context_options import command_options, group_options
from clubhaul_cli.help_text import split_examples, summary_of, write_examples
from clubhaul_cli.output import note

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
# What helm, flux and kubectl call the same thing.
_HABITS = {"list": "status", "ls": "status", "get": "status", "delete": "uninstall", "remove": "uninstall"}
_HABITS |= {"update": "upgrade", "suspend": "pause", "describe": "explain", "check": "doctor"}
_OPTION_HABITS = {
    "--create-namespace": "A namespace that is missing is created anyway.",
    "--set": "Put the values into a file, for --config.",
}


class _Command(TyperCommand):
    examples: list[str]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except UsageError as error:
            advice = _OPTION_HABITS.get(getattr(error, "option_name", ""), f"For example: {self.examples[0]}")
            raise UsageError(f"{error.format_message()}\n{advice}", ctx) from None

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        write_examples(self.examples, ctx, formatter)


class _Group(TyperGroup):
    def __init__(self, name: str, module: ModuleType) -> None:
        self._module, self._groups = module, commands.GROUPS if module is commands else ()
        text, self.examples = split_examples(module.__doc__)
        super().__init__(
            name=name,
            help=text,
            params=group_options(),
            no_args_is_help=True,
            rich_markup_mode=None,
            context_settings=_SETTINGS,
        )

    @cached_property
    def _declared(self) -> dict[str, commands.Declared]:
        modules = [self._module]
        if self._groups:
            modules = [_load(m.name) for m in pkgutil.iter_modules(commands.__path__) if m.name not in self._groups]
        return {name: found for module in modules for name, found in commands.DECLARED[module.__name__].items()}

    @property
    def sections(self) -> dict[str, list[str]]:
        """The names of its commands, by heading."""
        present = set(self.list_commands(None))
        sections = {
            title: [name for name in names.split() if name in present]
            for title, names in commands.SECTIONS.items()
            if self._groups
        }
        rest = sorted(present.difference(*sections.values()))
        return sections | ({"Commands": rest} if rest else {})

    def summary(self, name: str) -> str:
        documented = _load(name) if name in self._groups else self._declared[name].function
        return summary_of(split_examples(documented.__doc__)[0])

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted([*self._groups, *self._declared])

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self._groups:
            return _Group(cmd_name, _load(cmd_name))
        if not (declared := self._declared.get(cmd_name)):
            return None
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        text, examples = split_examples(declared.function.__doc__)
        app.command(cmd_name, cls=_Command, help=text, context_settings=_SETTINGS)(declared.function)
        command: Any = typer.main.get_command(app)
        command.params += command_options(several=declared.several_contexts)
        command.examples = examples
        return command

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if not (
            ctx.resilient_parsing or args[0] in self._groups or args[0] in self._declared or args[0].startswith("-")
        ):
            ctx.fail(f"No such command {args[0][:80]!r}.{self._meant(args[0], ctx)}")
        return super().resolve_command(ctx, args)

    def _meant(self, typed: str, ctx: Any) -> str:
        groups = [self.get_command(ctx, name) for name in self._groups]
        inner = [(group.name, name) for group in groups for name in group.list_commands(ctx)]
        habit = [_HABITS[typed]] if typed in _HABITS and ctx.parent is None else []
        if exact := [*habit, *(f"{group} {name}" for group, name in inner if name == typed)]:
            return one_of(exact)
        close = nearest_names(typed, {*self.list_commands(ctx), *(name for _, name in inner)})
        places = [("", name) for name in self.list_commands(ctx)] + inner
        return one_of([f"{group} {name}".strip() for near in close for group, name in places if name == near][:3])

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, names in self.sections.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.summary(name)) for name in names])

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        write_examples(self.examples, ctx, formatter)


def _load(name: str) -> ModuleType:
    return importlib.import_module(commands.GROUPS.get(name, f"{commands.__name__}.{name}"))


def root() -> _Group:
    """The tree of commands. Each has `help` and `examples`, and each group has `sections`."""
    return _Group("clubhaul", commands)


def main() -> None:
    """Exit with 0 for yes, 1 for no, and 2 for unusable input or arguments."""
    _run("clubhaul")


def kubectl_plugin() -> None:
    _run("kubectl clubhaul")


def complete() -> None:
    """kubectl runs this to complete a plugin's arguments."""
    from clubhaul_cli.completion import print_candidates

    contextvars.copy_context().run(print_candidates, root(), sys.argv[1 + (sys.argv[1:2] == ["__complete"]) :])


def _run(program: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results are read by kubectl and Git, which expect UTF-8 whatever the locale is.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A catalog is many small objects and no cycles, so collecting often makes a large one slow.
    gc.set_threshold(50_000)
    arguments = [*sys.argv[2:], "--help"] if sys.argv[1:2] == ["help"] else sys.argv[1:]
    if arguments in (["--version"], ["version"]):
        from importlib.metadata import version

        print(f"clubhaul {version('clubhaul')}")
        return
    if arguments[:1] == ["__complete"]:
        complete()
        sys.exit(0)
    try:
        # In a copy, so that --context does not outlast the call.
        contextvars.copy_context().run(root().main, arguments, prog_name=program)
    except ClubhaulError as error:
        note(f"error: {error}")
        sys.exit(1 if isinstance(error, RejectedError) else 2)
    except OSError as error:
        note(f"error: {error.filename or 'clubhaul'}: {error.strerror or error}. Check that and try again.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
