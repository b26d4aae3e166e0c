"""Write YAML that kubectl reads back as the same values."""

from collections.abc import Iterable
from typing import Any


def dump_yaml(documents: Iterable[Any]) -> str:
    import yaml

    from clubhaul.documents.kube_yaml import plain_scalar

    def text(dumper: Any, value: str) -> Any:
        style = "|" if "\n" in value else None if isinstance(plain_scalar(value), str) else '"'
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style=style)

    base = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(str, text)
    return str(yaml.dump_all(documents, Dumper=dumper, sort_keys=False, allow_unicode=True, width=120))
