"""What the chart and the shell run."""

import asyncio
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import typer

from clubhaul.errors import InputError
from clubhaul_cli.arguments import SYSTEM_NAMESPACE, SystemNamespace
from clubhaul_cli.commands import command
from clubhaul_cli.output import Format, Output, say, say_json, say_result
from clubhaul_cli.services import SERVICES, leave_out_unused_imports, service_class


class Name(StrEnum):
    catalog_watcher = "catalog-watcher"
    resolver = "resolver"
    unpacker = "unpacker"
    applier = "applier"
    forwarder = "forwarder"
    all = "all"


@command("serve")
def serve_command(
    service: Annotated[Name, typer.Argument(help="One service, or all but the forwarder in one process.")],
) -> None:
    """Run a service, with settings from CLUBHAUL_* variables.

    Examples:
      clubhaul serve resolver
      clubhaul serve all
    """
    leave_out_unused_imports()
    from clubhaul.runtime.runner import serve

    serve([service_class(name) for name in (SERVICES if service == Name.all else [service.value])])


@command("bootstrap")
def bootstrap_command(
    file: Annotated[Path, typer.Argument(help="Namespaces, ClusterExtensions and ClusterCatalogs.")],
    output: Output = Format.text,
) -> None:
    """Apply a list of operators as soon as the cluster serves Clubhaul's API. The chart runs this.

    Examples:
      clubhaul bootstrap operators.yaml
    """
    from clubhaul.cluster.bootstrap import apply_list

    applied = asyncio.run(apply_list(file))
    say_result(output, {"applied": applied}, "\n".join(f"{name} applied" for name in applied))


@command("passwords")
def passwords_command(
    users: Annotated[list[str] | None, typer.Argument(metavar="[USER...]", help="The NATS users.")] = None,
    url: Annotated[str, typer.Option(help="Where the command line finds a NATS that is not the chart's.")] = "",
    ca_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The authority of NATS's certificate.")
    ] = None,
    host: Annotated[list[str] | None, typer.Option(help="Issue NATS a certificate for this name or address.")] = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    output: Output = Format.text,
) -> None:
    """Give each NATS user that has no password one, and NATS their hashes. The chart runs this.

    Examples:
      clubhaul passwords reader admin
    """
    if not users and not host:
        raise InputError("There is nothing to make. Name a NATS user, or a --host.")
    from clubhaul.documents.reader import read_text
    from clubhaul_cli.connect.passwords import ensure_secrets

    route = {"url": url, "ca.crt": read_text(ca_file).strip() if ca_file else ""}
    written = asyncio.run(ensure_secrets(users or (), system_namespace, route, host or ()))
    if output == Format.json:
        say_json({"written": written})
    else:
        say("\n".join(f"{name} written" for name in written) or "Every user has a password.")


@command("completion")
def completion_command(shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(show_default=False)]) -> None:
    """Print the script with which a shell completes commands, extensions and packages.

    `kubectl clubhaul` needs none: kubectl's own completion asks the plugin.

    Examples:
      clubhaul completion bash >> ~/.bashrc
      clubhaul completion zsh > "${fpath[1]}/_clubhaul"
      clubhaul completion fish > ~/.config/fish/completions/clubhaul.fish
    """
    print((files("clubhaul_cli") / "shells" / shell).read_text(), end="")
