from typing import Annotated

import typer

from clubhaul_cli.browsing import Catalogs, browse
from clubhaul_cli.output import Format, Output, say_json, say_table


def command(
    source: Annotated[str | None, typer.Argument(metavar="[CATALOG]", help="The same as --catalog.")] = None,
    catalog: Catalogs = None,
    output: Output = Format.text,
) -> None:
    """List packages, each with the head of its default channel."""
    packages = [listed.summary() for listed in browse([*filter(None, [source]), *(catalog or ())])]
    if output is Format.json:
        say_json([{key: value for key, value in p.items() if key not in ("title", "summary")} for p in packages])
        return
    rows = []
    for package in packages:
        state = "(unreadable)" if package["problem"] else "(deprecated)" if package["deprecation"] else ""
        channels = f"{', '.join(package['channels'])} {state}"
        rows.append((package["name"], package["catalog"], package["version"], package["defaultChannel"], channels))
    say_table(("PACKAGE", "CATALOG", "VERSION", "DEFAULT", "CHANNELS"), rows)
