"""Admission policies, which stand where other operators run a webhook. Each module here defines one."""

import importlib
import pkgutil

from clubhaul.documents import Object


def policies(system_namespace: str) -> list[Object]:
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return [obj for module in modules for obj in module.objects(system_namespace)]
