"""The fields of the resources and of the events, from their schemas. Each type is described once, and linked."""

import json
from collections.abc import Iterator

import msgspec
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from clubhaul.api.definitions import RESOURCES
from clubhaul.documents import Object
from clubhaul.events import Event, Fact
from clubhaul.render.registry.config import Config
from clubhaul_dev.reference.markdown import page, prose, table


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
        blocks += [f"## {resource.__name__}", f"`{resource.API_VERSION}`. {prose(schema['description'])}"]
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
