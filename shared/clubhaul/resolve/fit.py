"""Judge one bundle against the facts of the cluster and the scope that it is asked to run in."""

import re
from functools import lru_cache

from clubhaul.catalog import Bundle
from clubhaul.catalog.charts import unmet_kube_version
from clubhaul.catalog.csv import SCOPED_MODES, install_modes_for
from clubhaul.errors import InputError
from clubhaul.resolve.causes import Cause, either, worded
from clubhaul.resolve.request import Facts, Want


@lru_cache(maxsize=512)
def kube_numbers(version: str) -> tuple[int, ...] | None:
    """Vendors' suffixes, as in v1.31.2-gke.1, are no prereleases, so only the numbers count."""
    found = re.match(r"\s*v?([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?(?:$|[-+\s])", version)
    return tuple(int(number or 0) for number in found.groups()) if found else None


def watched(bundle: Bundle, want: Want) -> tuple[str, ...]:
    """The namespaces that its controller would watch. None means all, unless the want is idle."""
    modes = bundle.install_modes
    if want.watch_selector is not None:
        return want.watch
    if not want.watch and want.namespace and modes and "AllNamespaces" not in modes and "OwnNamespace" in modes:
        return (want.namespace,)
    return tuple(sorted(set(want.watch)))


class Cluster:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.kube = kube_numbers(facts.kube_version) if facts.kube_version else None
        if facts.kube_version and not self.kube:
            raise InputError(f"{facts.kube_version[:80]!r} is not a Kubernetes version. Write it like 1.31.0.")
        self.apis = None if facts.apis is None else frozenset(facts.apis)

    def judges(self, want: Want) -> bool:
        return bool(self.kube or self.apis is not None or self.facts.platforms or want.namespace)

    def unmet_version(self, bundle: Bundle) -> str:
        """The lowest version of Kubernetes that a bundle needs, or a chart's range, if the cluster's is not that."""
        if self.kube is None:
            return ""
        too_old = (kube_numbers(bundle.min_kube_version) or ()) > self.kube
        return bundle.min_kube_version if too_old else unmet_kube_version(bundle, self.kube)

    def incompatibility(self, bundle: Bundle, want: Want) -> Cause | None:
        """Why a bundle cannot run here. The cause names no version, so that equal causes can be told once."""
        name, facts = bundle.package or bundle.name, self.facts
        if needed := self.unmet_version(bundle):
            return Cause("kube-version", name, needed, facts.kube_version or "")
        if want.components == "APIs":
            return None
        if self.apis is not None and (absent := [api for api in bundle.native_apis if api not in self.apis]):
            return Cause("native-api", name, absent[0])
        if bundle.platforms and facts.platforms and set(bundle.platforms).isdisjoint(facts.platforms):
            return Cause("platform", name, ", ".join(bundle.platforms), ", ".join(sorted(facts.platforms)))
        if want.namespace and bundle.install_modes is not None:
            if want.idle and not SCOPED_MODES.isdisjoint(bundle.install_modes):
                return None
            kind = "install-mode" if want.watch_selector is None else "selector-mode"
            for mode in ["SingleNamespace"] if want.idle else install_modes_for(watched(bundle, want), want.namespace):
                if mode not in bundle.install_modes:
                    return worded(kind, name, mode, either(bundle.install_modes, "none"))
        return None
