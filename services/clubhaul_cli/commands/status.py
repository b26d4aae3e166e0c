import asyncio
from typing import Annotated

import typer

from clubhaul.documents import Object
from clubhaul_cli.output import Format, Output, say, say_json, say_table

# Too long for a column, so they follow the tables.
_REMARKS = ("clusterPermissions", "adoptedFrom")


def command(
    apis: Annotated[bool, typer.Option("--apis", help="Show who serves which API in which namespaces.")] = False,
    output: Output = Format.text,
) -> None:
    """Show the cluster's extensions and catalogs."""
    from clubhaul_cli.overview import read_overview
    from clubhaul_cli.served_apis import read_apis

    overview = {"apis": asyncio.run(read_apis())} if apis else asyncio.run(read_overview())
    if output == Format.json:
        say_json(overview)
    elif apis:
        _say_apis(overview["apis"])
    else:
        _say_overview(overview)


def _say_overview(overview: dict[str, list[Object]]) -> None:
    for place, (section, rows) in enumerate(overview.items()):
        if place:
            say()
        if rows:
            columns = [key for key in rows[0] if key not in _REMARKS]
            headers = [section[:-1].upper(), *(key.upper() for key in columns[1:])]
            say_table(headers, [[_cell(row[key]) for key in columns] for row in rows])
        else:
            say(f"No {section}.")
    for row in overview["extensions"]:
        if row["adoptedFrom"]:
            say(f"\n{row['name']} came from the Subscription {row['adoptedFrom']}.")
        if row["clusterPermissions"]:
            say("\n  ".join([f"\n{row['name']} is scoped, and still has cluster-wide:", *row["clusterPermissions"]]))


def _say_apis(apis: list[Object]) -> None:
    if not apis:
        say("No installed operator provides an API.")
        return
    rows = []
    for api in apis:
        defined = [api["api"], ",".join(api["versions"]) or "-", ", ".join(map(_who, api["definedBy"])) or "-"]
        controllers = [[_who(found), ",".join(found["namespaces"] or ["(all)"])] for found in api["controllers"]]
        rows += [defined + controller for controller in controllers or [["-", "-"]]]
    say_table(["API", "VERSIONS", "DEFINED BY", "CONTROLLER", "NAMESPACES"], rows)


def _who(found: Object) -> str:
    return f"{found['name']} {found['version'] if found['manager'] == 'Clubhaul' else '(' + found['manager'] + ')'}"


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else str(value).partition("\n")[0]
