"""Versions, their order, and the two range grammars of the operator ecosystem."""

from clubhaul.versions.ranges import Range, parse_range, satisfies
from clubhaul.versions.version import Version, parse_version

__all__ = ["Range", "Version", "parse_range", "parse_version", "satisfies"]
