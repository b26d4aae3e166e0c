"""Clubhaul's library: read catalogs, resolve operators and render bundles, with no cluster."""

import importlib
from typing import TYPE_CHECKING

from clubhaul.catalog import Catalog
from clubhaul.errors import ClubhaulError
from clubhaul.resolve import Decision, Want, resolve
from clubhaul.versions import satisfies

__all__ = ["Catalog", "ClubhaulError", "Decision", "Want", "check_crd_upgrade", "render_bundle", "resolve", "satisfies"]


if TYPE_CHECKING:
    from clubhaul.crds import check_crd_upgrade
    from clubhaul.render_folder import render_bundle
else:
    # Every command and service imports this module, and few need these.
    _LAZY = {"check_crd_upgrade": "clubhaul.crds", "render_bundle": "clubhaul.render_folder"}

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'clubhaul' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
