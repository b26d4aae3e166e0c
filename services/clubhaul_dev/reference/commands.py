"""Every command's help, as `--help` prints it."""

from collections.abc import Iterator
from typing import Any

from clubhaul_cli.main import root
from clubhaul_dev.reference.markdown import page


def commands_page() -> str:
    return page(
        "# Commands",
        "A command exits with 0 for yes, 1 for no, and 2 for unusable input or arguments.",
        *_help(root(), "clubhaul", None),
    )


def _help(command: Any, name: str, parent: Any) -> Iterator[str]:
    context = command.context_class(command, info_name=name, parent=parent, terminal_width=110)
    is_group = hasattr(command, "list_commands")
    if parent:
        yield f"{'#' * len(context.command_path.split())} {context.command_path}"
    if not (parent and is_group):
        yield f"```text\n{command.get_help(context)}\n```"
    for child in command.list_commands(context) if is_group else ():
        yield from _help(command.get_command(context, child), child, context)
