"""What a publisher writes about a bundle. It is a stranger's Markdown, so it may bring no HTML and load nothing."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup

from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.descriptions import metadata_of
from clubhaul.documents import at
from clubhaul_cli.output import printable

_MOST_CHARACTERS, _MOST_LINKS = 50_000, 20
_ELSEWHERE = re.compile(r"(https?://|mailto:)\S+", re.IGNORECASE)
_MARKDOWN = MarkdownIt("js-default")


class Description(NamedTuple):
    text: Markup = Markup()
    # Addresses by their names.
    links: dict[str, str] = {}


def description_in(blobs: Sequence[Blob], bundle: str) -> Description:
    """The bundle's own, or else its package's."""
    package = [blob for blob in blobs if blob.schema == "olm.package"]
    own = [blob for blob in blobs if (blob.schema, blob.name) == ("olm.bundle", bundle)]
    said: list[Any] = [*map(metadata_of, (*own, *package)), *(blob.document().value for blob in package)]
    text = next((text for each in said if isinstance(text := at(each, "description"), str) and text.strip()), "")
    listed = next((links for each in said if isinstance(links := at(each, "links"), list)), [])
    urls = ((at(link, "name"), str(at(link, "url")).strip()) for link in listed[:_MOST_LINKS])
    return Description(as_html(text), {str(name or url): url for name, url in urls if _ELSEWHERE.fullmatch(url)})


def as_html(markdown: str) -> Markup:
    blocks = _MARKDOWN.parse(markdown[:_MOST_CHARACTERS])
    for token in (each for block in blocks for each in (block, *(block.children or ()))):
        token.attrs.pop("style", None)
        if token.type.startswith("heading_"):
            token.tag = "h3" if token.tag in ("h1", "h2") else "h4"
        elif token.type == "image":
            token.type = "text"
        elif token.type == "link_open":
            address = str(token.attrs["href"])
            token.attrs = {"href": address, "rel": "noreferrer"} if _ELSEWHERE.fullmatch(address) else {}
    return Markup(printable(_MARKDOWN.renderer.render(blocks, _MARKDOWN.options, {})))
