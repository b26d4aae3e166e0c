"""Clubhaul's library: read catalogs, resolve operators and render bundles, with no cluster."""

import functools

from clubhaul.catalog import Catalog
from clubhaul.content import Files
from clubhaul.crds import check_crd_upgrade
from clubhaul.errors import ClubhaulError
from clubhaul.render import Options, formats
from clubhaul.resolve import Decision, Want, resolve
from clubhaul.versions import satisfies

__all__ = ["Catalog", "ClubhaulError", "Decision", "Want", "check_crd_upgrade", "render_bundle", "resolve", "satisfies"]


def _helm(files: Files, options: Options) -> bytes:
    # Rendering starts no program itself, and this adapter is loaded only for a chart.
    from clubhaul.sources.helm import template

    return template(files, options)


render_bundle = functools.wraps(formats.render_bundle)(functools.partial(formats.render_bundle, helm=_helm))
