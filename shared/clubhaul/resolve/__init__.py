"""Decide which bundle each extension should run, and why. The same inputs always give the same bytes."""

from clubhaul.resolve.decide import decide, dependencies_of, find_installed, offline, resolve, split
from clubhaul.resolve.decision import Choice, Decision
from clubhaul.resolve.request import RULES, CatalogRef, Facts, Installed, Request, Snapshots, Want, parse_want

__all__ = [
    "RULES",
    "CatalogRef",
    "Choice",
    "Decision",
    "Facts",
    "Installed",
    "Request",
    "Snapshots",
    "Want",
    "decide",
    "dependencies_of",
    "find_installed",
    "offline",
    "parse_want",
    "resolve",
    "split",
]
