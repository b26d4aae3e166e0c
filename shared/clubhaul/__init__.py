"""Clubhaul's library: read catalogs, resolve operators and render bundles, with no cluster."""

from clubhaul.catalog import Catalog
from clubhaul.crds import check_crd_upgrade
from clubhaul.errors import ClubhaulError
from clubhaul.render import render_bundle
from clubhaul.resolve import Decision, Want, resolve
from clubhaul.versions import satisfies

__all__ = ["Catalog", "ClubhaulError", "Decision", "Want", "check_crd_upgrade", "render_bundle", "resolve", "satisfies"]
