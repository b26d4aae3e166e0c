"""Clubhaul's library: read catalogs, resolve operators and render bundles, with no cluster."""

from clubhaul.catalog import Catalog
from clubhaul.errors import ClubhaulError
from clubhaul.render import render_bundle
from clubhaul.resolve import Decision, Want, resolve
from clubhaul.versions import satisfies

__all__ = ["Catalog", "ClubhaulError", "Decision", "Want", "render_bundle", "resolve", "satisfies"]
