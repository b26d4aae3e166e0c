"""A chart's .helmignore. Its patterns are Go's, not Git's: no `**`, and one with a slash is a whole path."""

import glob
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from clubhaul.documents.reader import read_text
from clubhaul.errors import InputError

_DEFAULT = "templates/.?*"
_UNSUPPORTED = re.compile(r"\*\*|(?<!\\)\[[^\]]*$")
# Where Go's patterns differ from fnmatch's: an escape, and how a class is negated.
_GO = re.compile(r"\\(.)|\[\^|\[!")
_CLASSES = {"[^": "[!", "[!": "[\0!"}


def packaged_by_helm(chart: Path) -> Callable[[Path], bool]:
    """A test of each file and folder. The last rule that matches decides."""
    lines = read_text(file).splitlines() if (file := chart / ".helmignore").is_file() else []
    rules = []
    for number, rule in enumerate(map(str.strip, [*lines, _DEFAULT]), 1):
        if rule and not rule.startswith("#"):
            if _UNSUPPORTED.search(rule):
                raise InputError(f"{file}, line {number}: Helm takes no ** and no unclosed [. Correct the pattern.")
            rules.append(rule)

    def is_packaged(path: Path) -> bool:
        matching = (rule for rule in reversed(rules) if _matches(rule.removeprefix("!"), path, chart))
        return next(matching, "!").startswith("!")

    return is_packaged


def _matches(rule: str, path: Path, chart: Path) -> bool:
    if rule.endswith("/") and not path.is_dir():
        return False
    pattern = _GO.sub(lambda found: _CLASSES.get(found[0]) or glob.escape(found[1]), rule.removesuffix("/"))
    names = path.relative_to(chart).parts if "/" in pattern else (path.name,)
    parts = pattern.removeprefix("/").split("/")
    return len(names) == len(parts) and all(map(fnmatchcase, names, parts))
