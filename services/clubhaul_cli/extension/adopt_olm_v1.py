"""What `clubhaul adopt --olm-v1` does: show what a ClusterExtension of OLM v1 becomes, or ask for its takeover."""

import asyncio
from copy import deepcopy

from msgspec.structs import replace

from clubhaul.api import ClusterExtension
from clubhaul.api.names import OWN, api
from clubhaul.cluster.olm_v1 import Records, extensions_of_olm_v1
from clubhaul.cluster.state import State
from clubhaul.documents import Object, at
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import InputError, RejectedError
from clubhaul.install.manifests import as_extension
from clubhaul.kube import Ref
from clubhaul.resolve import decide
from clubhaul.takeover.marks import ADOPTED_BY, ADOPTING, Adopting
from clubhaul.takeover.olm_v1 import Release, extension_for, installed_name, require_helm_runtime
from clubhaul_cli.connect.cluster import open_kube
from clubhaul_cli.extension.adopt import Asked
from clubhaul_cli.output import Format, note, say_objects


def begin(asked: Asked, state: State, present: ClusterExtension | None, shown_as: Format | None) -> tuple[str, str]:
    if api() is not OWN:
        raise InputError("This cluster's ClusterExtensions are Clubhaul's. Beside OLM v1, the chart needs `api: Own`.")
    theirs, release, account = asyncio.run(_read(asked, present))
    name = present.name if present else asked.name or asked.source.key
    if not present and name in state.extensions:
        raise RejectedError(f"The extension {name} exists. Choose another --name.")
    pinned = deepcopy(manifest := extension_for(theirs, name, account))
    wanted = pinned["spec"]["source"]["catalog"]
    follows = wanted.get("version"), wanted.pop("channels", [])
    mark = Adopting(release.bundle, release.version, *follows, release.secret.namespace)
    wanted["version"], pinned["metadata"]["annotations"][ADOPTING] = release.version, mark.annotation
    _require_offer(pinned, release, state, asked.source.key)
    rights = f"the rights of the service account {account}" if account else "the applier's rights"
    note(f"The extension {name} takes over {release.bundle}, with {rights}. Upgrades then resume at once.")
    if shown_as:
        say_objects([manifest], shown_as)
        note("Nothing was changed. Add --apply to take it over, and commit this afterwards.")
    else:
        asyncio.run(_create(pinned, theirs, present))
    return name, release.version


async def _read(asked: Asked, present: ClusterExtension | None) -> tuple[Object, Release, str]:
    async with open_kube() as kube:
        known, key = {Ref.of(obj).name: obj for obj in await extensions_of_olm_v1(kube)}, asked.source.key
        if not (theirs := known.get(key)):
            close = did_you_mean(key, known)
            raise InputError(
                f"OLM v1 has no ClusterExtension {key}.{close} `kubectl get clusterextensions` lists them."
            )
        if theirs["metadata"].get("deletionTimestamp") and ADOPTING not in theirs["metadata"]["finalizers"]:
            raise RejectedError("It is being deleted.")
        require_helm_runtime(theirs)
        if (account := asked.service_account) is None:
            account = at(present.to_object() if present else theirs, "spec", "serviceAccount", "name") or ""
            # Later releases of OLM v1 ignore the field.
            if account and not await kube.get(Ref("v1", "ServiceAccount", account, theirs["spec"]["namespace"])):
                raise RejectedError(
                    f"Its service account {account} does not exist. Name another with --service-account, or pass "
                    "--service-account= for the applier's rights."
                )
        return theirs, await Records(kube, key).read(), account


def _require_offer(pinned: Object, release: Release, state: State, key: str) -> None:
    request = state.supposing(extension := as_extension(pinned))
    others = tuple(item for item in request.installed if item.name != installed_name(key))
    choice = decide(replace(request, installed=others), state.snapshots).choice(extension.name)
    assert choice
    if choice.action == "refuse" or not choice.bundle or choice.bundle.name != release.bundle:
        raise RejectedError(f"One of Clubhaul's Catalogs must offer what runs, {release.bundle}. {choice.reason}")


async def _create(pinned: Object, theirs: Object, present: ClusterExtension | None) -> None:
    async with open_kube() as kube:
        if present:
            pinned["spec"] = {"config": None, "serviceAccount": None} | pinned["spec"]
            pinned["spec"]["source"]["catalog"]["channels"] = None
        made = await (kube.patch(Ref.of(pinned), pinned) if present else kube.create(pinned))
        consent = {"annotations": {ADOPTED_BY: made["metadata"]["uid"]}}
        await kube.patch(Ref.of(theirs), {"metadata": consent})
