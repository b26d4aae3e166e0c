"""Make catalogs: cut one down and keep it installable, compare two, or build one from bundles."""

from clubhaul.curate.curation import Curation, curate
from clubhaul.curate.rules import Keep, Rules, Running

__all__ = ["Curation", "Keep", "Rules", "Running", "curate"]
