from typing import Annotated

import typer

from clubhaul.catalog.providers import package_traits
from clubhaul_cli.browsing import Catalogs, Listed, browse
from clubhaul_cli.output import Format, Output, note, say_json, say_table


def command(
    words: Annotated[list[str], typer.Argument(help="Each must occur, in any case.")],
    catalog: Catalogs = None,
    output: Output = Format.text,
) -> None:
    """Find packages by name, provided API, title, summary or keyword."""
    terms = " ".join(words).casefold().split()
    matching = [item for item in browse(catalog, described=True) if all(term in _text(item) for term in terms)]
    matching.sort(key=lambda item: -sum(term in item.package.name for term in terms))
    found = [item.summary() for item in matching]
    if output is Format.json:
        say_json(found)
    elif found:
        rows = [(p["name"], p["catalog"], p["version"], p["summary"] or p["title"]) for p in found]
        say_table(("PACKAGE", "CATALOG", "VERSION", "SUMMARY"), rows)
    else:
        note(f"No package matches {' '.join(words)}. Try fewer words, or `clubhaul catalog list`.")
    raise typer.Exit(0 if found else 1)


def _text(item: Listed) -> str:
    about = item.about
    parts = (item.package.name, about.title, about.summary, about.provider, *about.keywords)
    return "\n".join([*parts, *package_traits(item.package).apis]).casefold()
