"""Decide which bundle each extension should run, and why. The same inputs always give the same bytes."""

from clubhaul.resolve.decide import decide, resolve
from clubhaul.resolve.decision import Choice, Decision
from clubhaul.resolve.request import RULES, CatalogRef, Facts, Installed, Request, Want

__all__ = ["RULES", "CatalogRef", "Choice", "Decision", "Facts", "Installed", "Request", "Want", "decide", "resolve"]
