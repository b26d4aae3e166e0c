"""Who defines each API, and which controllers serve it in which namespaces."""

from collections.abc import Iterable, Sequence

import msgspec

from clubhaul.api import ClusterExtension
from clubhaul.catalog import Bundle
from clubhaul.catalog.constraints import traits_of
from clubhaul.documents import Object
from clubhaul.olm_v0.providers import not_adopted
from clubhaul.resolve.request import Installed


def apis_of(extensions: Sequence[ClusterExtension], foreign: Iterable[Installed]) -> list[Object]:
    marked = ((e.spec.namespace, e.metadata.annotations) for e in extensions if e.status.scope)
    apis: dict[str, Object] = {}
    for installed in (*filter(None, map(_running, extensions)), *not_adopted(foreign, marked)):
        who = {"name": installed.name, "version": installed.bundle.version, "manager": installed.manager or "Clubhaul"}
        for name, versions in _kinds(installed.bundle).items():
            api = apis.setdefault(name, {"api": name, "versions": [], "definedBy": [], "controllers": []})
            if installed.components != "Controller":
                api["versions"] = sorted({*api["versions"], *versions})
                api["definedBy"].append(who)
            if installed.components != "APIs":
                api["controllers"].append(
                    who | {"namespaces": [] if installed.idle else list(installed.watch or ()) or None}
                )
    return [apis[name] for name in sorted(apis)]


def _running(extension: ClusterExtension) -> Installed | None:
    scope, running = extension.status.scope, extension.status.running
    if not scope or not running:
        return None
    bundle = msgspec.convert(running.target.facts, Bundle)
    watch, idle = tuple(scope.namespaces or ()), scope.namespaces == []
    return Installed(extension.name, bundle, components=scope.components, watch=watch, idle=idle)


def _kinds(bundle: Bundle) -> dict[str, set[str]]:
    kinds: dict[str, set[str]] = {}
    for api in traits_of(bundle).apis:
        api_version, _, kind = api.partition(" ")
        group, _, version = api_version.rpartition("/")
        kinds.setdefault(f"{kind}.{group}".rstrip("."), set()).add(version)
    return kinds
