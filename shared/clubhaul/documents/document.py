"""One parsed document, with where it came from and how its scalars were spelt."""

from dataclasses import dataclass, field
from typing import Any

Object = dict[str, Any]

MAX_DEPTH = 200
MAX_NODES = 2_000_000
MAX_ALIAS_NODES = 100_000
MAX_DOCUMENT_BYTES = 64 * 2**20


def mappings_in(value: Any) -> list[Object]:
    """The mappings in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


@dataclass(slots=True)
class Document:
    value: Any
    source: str
    line: int
    # By id of container and key. The container is held too, so that its id stays its own.
    spellings: dict[tuple[int, str | int], tuple[object, str]] = field(default_factory=dict)

    @property
    def where(self) -> str:
        return f"{self.source}, line {self.line}"

    def keep_text(self, container: Any, *keys: str) -> None:
        """Turn fields that are text by their schema back into what was typed: 4.10, not 4.1.

        With no keys, every member of the container is text. Anything that is no container is left alone.
        """
        places: Any
        if isinstance(container, dict):
            places = [key for key in keys if key in container] if keys else list(container)
        elif isinstance(container, list):
            places = range(len(container))
        else:
            return
        for place in places:
            value = container[place]
            if isinstance(value, bool | int | float):
                container[place] = self.spellings.get((id(container), place), (None, str(value).lower()))[1]
