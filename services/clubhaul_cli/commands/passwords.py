import asyncio
from pathlib import Path
from typing import Annotated

import typer

from clubhaul.errors import InputError
from clubhaul_cli.arguments import SYSTEM_NAMESPACE, SystemNamespace
from clubhaul_cli.output import Format, Output, say, say_json


def command(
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
