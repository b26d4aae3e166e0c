"""What a cluster calls Clubhaul's catalogs and extensions: by OLM v1's names or, where that runs too, by its own.

The schemas and the code are the same under both. A service is told by CLUBHAUL_API, and a command asks the cluster.
"""

import os
from contextvars import ContextVar
from typing import NamedTuple

from clubhaul.documents import Object
from clubhaul.errors import InputError

# The kubeconfig's context that this task talks to. Empty for the current one.
CONTEXT = ContextVar("context", default="")


class Names(NamedTuple):
    api_version: str
    kind: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.partition("/")[0]

    @property
    def crd(self) -> str:
        return f"{self.plural}.{self.group}"


class Api(NamedTuple):
    name: str
    api_version: str
    kind_prefix: str

    @property
    def catalog(self) -> Names:
        return Names(self.api_version, f"{self.kind_prefix}Catalog", f"{self.kind_prefix.lower()}catalogs")

    @property
    def extension(self) -> Names:
        return Names(self.api_version, f"{self.kind_prefix}Extension", f"{self.kind_prefix.lower()}extensions")

    @property
    def owner_kind_label(self) -> str:
        return f"{self.extension.group}/owner-kind"

    @property
    def owner_name_label(self) -> str:
        return f"{self.extension.group}/owner-name"

    def for_kubectl(self, noun: str) -> str:
        """`noun` is catalog or extension. Other projects have kinds called just that."""
        return f"{self.kind_prefix.lower()}{noun}" if self.kind_prefix else f"{noun}.{self.extension.group}"

    def converted(self, obj: Object) -> Object:
        """A catalog or an extension of either API, under these names. Any other object stays as it is."""
        for other in APIS:
            for theirs, ours in ((other.catalog, self.catalog), (other.extension, self.extension)):
                if (obj.get("apiVersion"), obj.get("kind")) == theirs[:2]:
                    return obj | {"apiVersion": ours.api_version, "kind": ours.kind}
        return obj


OLM = Api("OLM", "olm.operatorframework.io/v1", "Cluster")
OWN = Api("Own", "clubhaul.dev/v1alpha1", "")
APIS = (OLM, OWN)
_in_use: dict[str, Api] = {}


def api_named(name: str) -> Api:
    if found := next((each for each in APIS if each.name.lower() == name.strip().lower()), None):
        return found
    raise InputError(f"There is no API {name!r}. Choose OLM or Own.")


def api(context: str | None = None) -> Api:
    """That of a context's cluster, by default this task's."""
    known = _in_use.get(CONTEXT.get() if context is None else context)
    return known or api_named(os.environ.get("CLUBHAUL_API") or OLM.name)


def use_api(found: Api) -> None:
    _in_use[CONTEXT.get()] = found
