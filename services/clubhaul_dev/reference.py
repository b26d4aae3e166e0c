"""The pages of `docs/reference`, generated from the code that they describe."""

import importlib
import json
import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
import yaml
from pydantic import BaseModel, ByteSize, SecretStr
from pydantic.fields import FieldInfo
from pydantic.json_schema import models_json_schema
from pydantic_settings import BaseSettings

from clubhaul.api.definitions import RESOURCES
from clubhaul.documents import Object
from clubhaul.events import Event, Fact
from clubhaul.render.registry.config import Config
from clubhaul.runtime import Settings
from clubhaul.sources.settings import SourceSettings
from clubhaul_cli.main import root
from clubhaul_cli.services import OPTIONAL, SERVICES

_OPENING = """# Settings

`clubhaul serve` reads these variables. An empty one counts as unset, and a bad value stops the service at its start.
The chart sets those that it has [values](values.md) for, and takes any other under `env`.
"""
_CLOSING = """
## Standard variables

| Variable | Meaning |
|---|---|
| `KUBECONFIG` | The cluster. In a pod, its service account is used. |
| `HTTP_PROXY`, `HTTPS_PROXY`, `NO_PROXY` | The proxy for sources and the API server. |
| `OTEL_EXPORTER_OTLP_ENDPOINT` | Where traces and metrics are sent, as OTLP over HTTP. |
| `OTEL_TRACES_EXPORTER`, `OTEL_METRICS_EXPORTER` | `none` turns that signal off. |
| `TMPDIR` | Where sources are unpacked. |
"""


def reference_pages(checkout: Path) -> dict[Path, str]:
    pages = {
        "commands": commands_page(),
        "events": events_page(),
        "fields": fields_page(),
        "settings": settings_page(),
        "values": values_page((checkout / "deploy/helm/values.yaml").read_text()),
    }
    note = "<!-- Written by `make generate`. -->\n\n"
    return {checkout / f"docs/reference/{name}.md": note + text for name, text in pages.items()}


def prose(text: str) -> str:
    """One line, in which angle brackets outside code are not taken for tags."""
    return re.sub(r"`[^`]*`|<", lambda found: "&lt;" if found[0] == "<" else found[0], " ".join(text.split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(prose(cell).replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def page(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def commands_page() -> str:
    return page(
        "# Commands",
        "A command exits with 0 for yes, 1 for no, and 2 for unusable input or arguments.",
        *_help(root(), "clubhaul", None),
    )


def _help(command: Any, name: str, parent: Any) -> Iterator[str]:
    context = command.context_class(command, info_name=name, parent=parent, terminal_width=110)
    is_group = hasattr(command, "list_commands")
    if parent:
        yield f"{'#' * len(context.command_path.split())} {context.command_path}"
    if not (parent and is_group):
        yield f"```text\n{command.get_help(context)}\n```"
    for child in command.list_commands(context) if is_group else ():
        yield from _help(command.get_command(context, child), child, context)


class _Types:
    """Sections for the types that some roots lead to, in the order in which a reader meets them."""

    def __init__(self, known: Object, elsewhere: dict[str, str]) -> None:
        """`elsewhere` has a link for each type that needs no section here."""
        self.known, self.elsewhere = known, elsewhere
        self.met: list[str] = []

    def fields(self, schema: Object, without: tuple[str, ...] = ()) -> str:
        shown = {name: field for name, field in schema["properties"].items() if name not in without}
        rows = [(f"`{name}`", self._type(field), self._meaning(name, field, schema)) for name, field in shown.items()]
        return table(("Field", "Type", "Meaning"), rows)

    def sections(self, start: int = 0) -> Iterator[str]:
        # The list grows while it is walked.
        for position, name in enumerate(self.met):
            if position >= start:
                yield from (
                    f"### {name}",
                    prose(self.known[name].get("description", "")),
                    self.fields(self.known[name]),
                )

    def _type(self, field: Object) -> str:
        field = _present(field)
        if name := _referred(field):
            if name in self.elsewhere:
                return self.elsewhere[name]
            if name not in self.met:
                self.met.append(name)
            return f"[{name}](#{name.lower()})"
        if "enum" in field or "const" in field:
            return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
        if field["type"] == "array":
            return f"list of {self._type(field['items'])}"
        if isinstance(values := field.get("additionalProperties"), dict):
            return f"map of {self._type(values)}"
        bounds = [f" {word} {field[key]}" for word, key in (("from", "minimum"), ("to", "maximum")) if key in field]
        return "time" if field.get("format") == "date-time" else str(field["type"]) + "".join(bounds)

    def _meaning(self, name: str, field: Object, parent: Object) -> str:
        parts = [field.get("description") or _present(field).get("description", "")]
        if name in parent.get("required", ()):
            parts.append("Required.")
        elif (default := field.get("default")) not in (None, [], {}):
            parts.append(f"Default: `{default if isinstance(default, str) else json.dumps(default)}`.")
        return " ".join(parts)


def _present(field: Object) -> Object:
    options: list[Object] = field.get("anyOf", [field])
    return next(option for option in options if option.get("type") != "null")


def _referred(field: Object) -> str:
    return str(field.get("$ref", "")).rpartition("/")[2]


def _schemas(*models: type[BaseModel]) -> Object:
    known: Object = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    return known


def fields_page() -> str:
    types = _Types(_schemas(*RESOURCES), {})
    blocks = ["# Resource fields", "Every kind is cluster-scoped. `kubectl explain KIND.spec` gives the same text."]
    for resource in RESOURCES:
        schema, start = types.known[resource.__name__], len(types.met)
        blocks += [f"## {resource.__name__}", f"`{resource.names().api_version}`. {prose(schema['description'])}"]
        blocks += [types.fields(schema, without=("metadata", "problem")), *types.sections(start)]
    known = msgspec.json.schema(Config)["$defs"]
    inline = _Types(known, {"Selector": "[LabelSelector](#labelselector)"})
    blocks += ["## config.inline", prose(known["Config"]["description"]), inline.fields(known["Config"])]
    return page(*blocks, *inline.sections())


def events_page() -> str:
    kinds = [kind for _, kind in sorted(Fact.KINDS.items())]
    links = {name: f"[{name}](fields.md#{name.lower()})" for name in _schemas(*RESOURCES)}
    types = _Types(_schemas(Event, *kinds), links)
    blocks = [
        "# Event types",
        "Each is a CloudEvent whose `type` is `dev.clubhaul.NAME.v1`. "
        "[Events](../guides/events.md) says how to read them. "
        "Their JSON Schemas, an example of each and an AsyncAPI document are in `contracts/`.",
        types.fields(types.known["Event"]),
    ]
    alike: dict[str, str] = {}
    for kind in kinds:
        schema = types.known[kind.__name__]
        first = alike.setdefault(fields := types.fields(schema), kind.TOPIC)
        blocks += [f"## {kind.TOPIC}", f"{prose(schema['description'])} From the {kind.PUBLISHER}."]
        blocks.append(fields if first == kind.TOPIC else f"Its fields are those of `{first}`.")
    return page(*blocks, "## Shared types", *types.sections())


def settings_of(service: str) -> list[type[BaseSettings]]:
    """Every class of settings that one service reads."""
    fetches = service in ("catalog-watcher", "unpacker")
    return [Settings, *([SourceSettings] if fetches else []), *_own(service)]


def variables(kind: type[BaseSettings]) -> dict[str, FieldInfo]:
    return {f"CLUBHAUL_{name.upper()}": field for name, field in kind.model_fields.items()}


def settings_page() -> str:
    sections: dict[str, list[type[BaseSettings]]] = {
        "Every service": [Settings],
        "catalog-watcher and unpacker": [SourceSettings],
        **{service: list(_own(service)) for service in SERVICES | OPTIONAL},
    }
    blocks = [_OPENING]
    for title, kinds in sections.items():
        if rows := [_row(name, field) for kind in kinds for name, field in variables(kind).items()]:
            blocks += [f"## {title}", table(("Variable", "Default", "Meaning"), rows)]
    return page(*blocks, _CLOSING)


def _own(service: str) -> Iterator[type[BaseSettings]]:
    package = importlib.import_module(f"clubhaul_{service.replace('-', '_')}")
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        for kind in vars(importlib.import_module(found.name)).values():
            if type(kind) is type(BaseSettings) and issubclass(kind, BaseSettings) and kind.__module__ == found.name:
                yield kind


def _row(name: str, field: FieldInfo) -> tuple[str, str, str]:
    default = field.get_default(call_default_factory=True)
    if isinstance(default, SecretStr):
        default = default.get_secret_value()
    elif isinstance(default, ByteSize):
        default = default.human_readable().replace(".0", "")
    elif isinstance(default, bool):
        default = str(default).lower()
    elif isinstance(default, list | tuple | dict):
        default = ",".join(default)
    return f"`{name}`", "" if default in (None, "") else f"`{default}`", field.description or ""


def values_page(text: str) -> str:
    root = yaml.compose(text)
    assert isinstance(root, yaml.MappingNode)
    return page(
        "# Chart values",
        "Set these with `helm --set` or `--values`. The chart refuses a key that is not listed. "
        "[Installing](../guides/installing.md) says which to set for what.",
        table(("Value", "Default", "Meaning"), _rows(root, text.splitlines(), "")),
    )


def _rows(mapping: yaml.MappingNode, lines: list[str], path: str) -> Iterator[tuple[str, str, str]]:
    for key, value in mapping.value:
        above = takewhile(lambda line: line.lstrip().startswith("#"), reversed(lines[: key.start_mark.line]))
        meaning = " ".join(line.lstrip("# ") for line in reversed(list(above)))
        if isinstance(value, yaml.MappingNode) and not value.flow_style:
            if meaning:
                yield f"`{path}{key.value}`", "", meaning
            yield from _rows(value, lines, f"{path}{key.value}.")
        else:
            yield f"`{path}{key.value}`", f"`{json.dumps(yaml.safe_load(yaml.serialize(value)))}`", meaning
