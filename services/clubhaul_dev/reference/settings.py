"""The services' settings, from the settings classes themselves."""

import importlib
import pkgutil
from collections.abc import Iterator

from pydantic import ByteSize, SecretStr
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings

from clubhaul.runtime import Settings
from clubhaul.sources.settings import SourceSettings
from clubhaul_cli.services import OPTIONAL, SERVICES
from clubhaul_dev.reference.markdown import page, table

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
