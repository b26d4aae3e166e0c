"""Install Kubernetes operators from catalogs, keep them upgraded, and prove why.

Results go to stdout and progress to stderr. A command exits with 0 for yes, 1 for no and 2 for unusable input.

Examples:
  clubhaul search certificates
  clubhaul install cert-manager
  clubhaul status
"""

from collections import defaultdict
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple, TypeVar

# Each of these modules is a group, such as `clubhaul audit`. The commands of the others stand at the top.
GROUPS = {name: f"{__name__}.{name}" for name in ("audit", "bundle", "catalog", "crd", "mirror", "source")}
# The image leaves the local stack out.
if find_spec("clubhaul_dev"):
    GROUPS["dev"] = "clubhaul_dev.commands"
SECTIONS = {
    "For those who install operators": "search install upgrade uninstall status explain plan catalog ui",
    "For those who review and steer upgrades": "diff approve pause resume history rollback",
    "For those who run clusters": "doctor adopt backup restore export rbac images mirror source",
    "For auditors": "audit",
    "For authors of operators": "run bundle crd dev",
    "For your shell": "completion",
    "Run by the chart": "serve bootstrap passwords",
}

F = TypeVar("F", bound=Callable[..., None])


class Declared(NamedTuple):
    function: Callable[..., None]
    several_contexts: bool


# By module, and then by name.
DECLARED: dict[str, dict[str, Declared]] = defaultdict(dict)


def command(name: str, *, several_contexts: bool = False) -> Callable[[F], F]:
    """Every command takes `--context`. Its docstring is its help, and ends with its examples."""

    def declare(function: F) -> F:
        DECLARED[function.__module__][name] = Declared(function, several_contexts)
        return function

    return declare
