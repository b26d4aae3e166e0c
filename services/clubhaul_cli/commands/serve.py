import importlib
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from clubhaul.runtime import Service

SERVICES = {"catalog-watcher": "CatalogWatcher", "resolver": "Resolver", "unpacker": "Unpacker", "applier": "Applier"}


class Name(StrEnum):
    catalog_watcher = "catalog-watcher"
    resolver = "resolver"
    unpacker = "unpacker"
    applier = "applier"
    all = "all"


def service_class(name: str) -> "type[Service]":
    """Import one service alone, so that its process does not pay for the others."""
    kind: type[Service] = getattr(importlib.import_module(f"clubhaul_{name.replace('-', '_')}.service"), SERVICES[name])
    return kind


def command(service: Annotated[Name, typer.Argument(help="One service, or all four in one process.")]) -> None:
    """Run a service, with settings from CLUBHAUL_* variables."""
    from clubhaul.runtime.runner import serve

    serve([service_class(name) for name in (SERVICES if service == Name.all else [service.value])])
