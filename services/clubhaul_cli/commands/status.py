import asyncio

from clubhaul_cli.output import Format, Output, say, say_json, say_table


def command(output: Output = Format.text) -> None:
    """Show the cluster's extensions and catalogs."""
    from clubhaul_cli.overview import read_overview

    overview = asyncio.run(read_overview())
    if output == Format.json:
        say_json(overview)
        return
    for place, (section, rows) in enumerate(overview.items()):
        if place:
            say()
        if rows:
            headers = [section[:-1].upper(), *(key.upper() for key in list(rows[0])[1:])]
            say_table(headers, [[_cell(value) for value in row.values()] for row in rows])
        else:
            say(f"No {section}.")


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else str(value).partition("\n")[0]
