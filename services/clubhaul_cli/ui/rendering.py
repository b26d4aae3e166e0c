"""The templates, and what they may call. Every value that they are given is shown as text."""

import re
import shlex
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from clubhaul.audit.describe import json_excerpt
from clubhaul.browse import bundle_facts
from clubhaul.digests import short
from clubhaul.documents.times import show_time
from clubhaul.install.diff import PRIVILEGES, sections_of
from clubhaul_cli.extension.explanation import revision_rows
from clubhaul_cli.extension.status import describe_scope
from clubhaul_cli.output import printable


class Place(NamedTuple):
    """What the page that is being made is about, if that is another cluster than the first, or not the present."""

    context: str = ""
    at: str = ""


PLACE = ContextVar[Place]("place")


@dataclass(frozen=True)
class Shell:
    """Commands for the reader to paste. They reach the cluster or the files that the page shows."""

    context: str = ""
    # The options that name the export and the archives.
    files: Sequence[str] = ()
    verify_options: Sequence[str] = ()

    def clubhaul(self, *words: str) -> str:
        return shlex.join(["clubhaul", *words, *(("--context", self.context) if self.context else ())])

    def within(self, message: str) -> str:
        """The services write commands into their messages, and know nothing of contexts."""
        option = f" --context {shlex.quote(self.context)}" if self.context else ""
        return re.sub(r"`((?:clubhaul|kubectl) [^`\n]+)`", lambda found: f"`{found[1]}{option}`", message)

    def audit(self, *words: str) -> str:
        return self.clubhaul("audit", *words, *self.files)


def render(template: str, **values: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))


def kept(page: str) -> dict[str, str]:
    """What an address of that page needs, so that the reader stays in the same cluster and at the same time."""
    place, section = PLACE.get(Place()), page.strip("/")
    time = (
        {} if section in ("fleet", "verification", "icons") else {"until" if section == "history" else "at": place.at}
    )
    return {name: value for name, value in ({"context": place.context} | time).items() if value}


def address(*path: str, **query: object) -> str:
    query = kept(path[0] if path else "") | query
    given = urlencode({key: value for key, value in query.items() if value}, safe=":")
    return "/" + "/".join(quote(part, safe="") for part in path) + (f"?{given}" if given else "")


def _without_controls(value: object) -> object:
    """Escaping leaves characters that can hide or reorder text."""
    return value if isinstance(value, Markup) else printable(str(value))


def _split_at_code(text: str) -> list[str]:
    """Every second part was in backticks."""
    return re.split(r"`([^`\n]+)`", text.strip())


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _from_now(time: str) -> str:
    minutes = int((datetime.fromisoformat(time) - datetime.now(UTC)).total_seconds() / 60)
    if minutes < 120:
        return f"{minutes} min" if minutes > 0 else ""
    return f"{minutes // 60} h" if minutes < 2880 else f"{minutes // 1440} days"


_TEMPLATES = Environment(
    loader=PackageLoader("clubhaul_cli.ui"),
    autoescape=True,
    finalize=_without_controls,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    counted=_counted,
    from_now=_from_now,
    json_excerpt=json_excerpt,
    short=short,
    split_at_code=_split_at_code,
    time=show_time,
)
_TEMPLATES.globals.update(
    PRIVILEGES=PRIVILEGES,
    address=address,
    bundle_facts=bundle_facts,
    describe_scope=describe_scope,
    kept=kept,
    revision_rows=revision_rows,
    sections_of=sections_of,
)
