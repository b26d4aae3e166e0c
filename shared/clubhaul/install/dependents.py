"""Which installed extensions need another, and so keep it from being uninstalled."""

from collections.abc import Mapping

from clubhaul.api import ClusterExtension


def dependents(name: str, extensions: Mapping[str, ClusterExtension]) -> tuple[str, ...]:
    """The installed extensions that need this one. Members of a cycle that are all being deleted go together."""
    direct = [other for other in sorted(extensions) if other != name and name in _needs(extensions[other])]
    needed, frontier = set(), [name]
    while frontier:
        if (next_name := frontier.pop()) not in needed and next_name in extensions:
            needed.add(next_name)
            frontier += _needs(extensions[next_name])
    return tuple(other for other in direct if not (other in needed and extensions[other].metadata.deletion_timestamp))


def _needs(extension: ClusterExtension) -> list[str]:
    status = extension.status
    moving = status.resolution.providers if status.pivot and status.resolution else []
    return [*((status.install.providers or []) if status.install else []), *moving]
