"""The ClusterExtension for a package that is added as a dependency."""

from clubhaul.api import ClusterExtension
from clubhaul.api.resolution import REQUIRED_BY_ANNOTATION
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.documents import Object
from clubhaul.kube import Ref
from clubhaul.resolve import Choice, Decision, Request, Snapshots


def requesters(added: Choice, decision: Decision) -> list[str]:
    """The extensions for whose sake a package is added, directly or through other added packages."""
    found, queue = [], list(added.wanted_by)
    for name in queue:
        if (choice := decision.choice(name)) and choice.wanted_by:
            queue += [other for other in choice.wanted_by if other not in queue]
        else:
            found.append(name)
    return found


def extension_for(added: Choice, decision: Decision, parent: Object, request: Request, snapshots: Snapshots) -> Object:
    """It follows its channel and is not pinned, so that it can move together with what needs it."""
    source: Object = {"packageName": added.package, "channels": [added.channel]}
    if sum(added.package in snapshots[ref.snapshot] for ref in request.catalogs if ref.snapshot) > 1:
        source["selector"] = {"matchLabels": {NAME_LABEL: added.catalog}}
    spec: Object = {key: parent[key] for key in ("namespace", "serviceAccount", "dependencies") if key in parent}
    if (parent.get("approval") or {}).get("mode") == "Manual":
        spec["approval"] = {"mode": "Manual"}
    extension = Ref.to(ClusterExtension, added.name).stub()
    extension["metadata"]["annotations"] = {REQUIRED_BY_ANNOTATION: ",".join(requesters(added, decision))}
    return extension | {"spec": spec | {"source": {"sourceType": "Catalog", "catalog": source}}}
