"""Text from the code, made fit for a page."""

import re
from collections.abc import Iterable, Sequence


def prose(text: str) -> str:
    """One line, in which angle brackets outside code are not taken for tags."""
    return re.sub(r"`[^`]*`|<", lambda found: "&lt;" if found[0] == "<" else found[0], " ".join(text.split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(prose(cell).replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def page(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"
