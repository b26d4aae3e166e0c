"""The cluster at one moment, as a request for the resolver. The service and the commands both build it here."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy, read_policy
from clubhaul.api.model import now
from clubhaul.api.names import api
from clubhaul.bus import MissingContentError
from clubhaul.bus.snapshots import Snapshots
from clubhaul.catalog import Package
from clubhaul.catalog.charts import is_chart
from clubhaul.cluster.first_seen import FirstSeen
from clubhaul.cluster.olm_v0 import items_if_served
from clubhaul.cluster.olm_v1 import extensions_of_olm_v1
from clubhaul.cluster.policies import Policies
from clubhaul.cluster.request import Namespaces, matching, request_for, want_of
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.install.ownership import olm_v1_owner
from clubhaul.kube import Kube, KubeError, Ref, discovery
from clubhaul.olm_v0.marks import CSVS
from clubhaul.olm_v0.providers import provider_of
from clubhaul.render.formats import HELM
from clubhaul.reporter import Reporter
from clubhaul.resolve import CatalogRef, Choice, Facts, Installed, Request
from clubhaul.takeover import olm_v1
from clubhaul.takeover.olm_v1 import installed_name, with_apis

LoadedSnapshots = dict[str, dict[str, Package]]
CRDS = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition")
NODES = Ref("v1", "Node")


@dataclass(frozen=True)
class State:
    request: Request
    snapshots: LoadedSnapshots
    extensions: dict[str, ClusterExtension]
    catalogs: list[ClusterCatalog]
    bundles: dict[str, Bundle]
    policies: Policies
    # Why nothing can be decided for an extension, by its name.
    faults: dict[str, str]
    # Something is about to change that no watch will tell of.
    unsettled: bool = False
    # In how many seconds to look again, since a bundle is then old enough, or its age could not be stored.
    recheck: float | None = None

    def supposing(self, extension: ClusterExtension) -> Request:
        """The request if this extension were created or edited, and were given the dependencies that it needs."""
        own = replace(self.request, wants=(replace(want_of(extension, self.bundles), add_dependencies=True),))
        (want,) = self.policies.onto(
            own, self.snapshots, self.extensions | {extension.name: extension}, self.bundles
        ).wants
        wants = {other.key: other for other in self.request.wants} | {want.key: want}
        return replace(self.request, wants=tuple(wants.values()))

    def first_seen(self, choice: Choice) -> datetime | None:
        """Of the newest release on its way."""
        assert choice.bundle
        if not choice.catalog:
            return self.bundles[choice.bundle.name].metadata.creation_timestamp
        snapshot = next((ref.snapshot for ref in self.request.catalogs if ref.name == choice.catalog), "")
        package = self.snapshots.get(snapshot, {}).get(choice.package)
        later = [bundle for bundle in package.bundles.values() if bundle.version in choice.then] if package else []
        return max(filter(None, map(self.policies.first_seen, [choice.bundle, *later])), default=None)


class Catalogs(NamedTuple):
    resources: list[ClusterCatalog]
    refs: list[CatalogRef]
    snapshots: LoadedSnapshots


def build_state(
    catalogs: Catalogs,
    extensions: dict[str, ClusterExtension],
    bundles: dict[str, Bundle],
    foreign: Iterable[Installed],
    facts: Facts,
    policies: Policies,
    namespaces: Namespaces | None,
    faults: dict[str, str],
    owned: Mapping[str, Sequence[str]],
) -> State:
    """From what informers hold, or what was just read. `foreign` is what either OLM has installed."""
    foreign = (with_apis(item, owned.get(item.name, ())) for item in foreign)
    request = request_for(extensions.values(), catalogs.refs, bundles, foreign, facts, namespaces, faults)

    def runs_chart(item: Installed) -> bool:
        own = matching(extensions[item.name], bundles) if item.name in extensions else ()
        return is_chart(item.bundle) or any(b.status.format == HELM for b in own if b.name == item.bundle.name)

    installed = (
        replace(i, apis=tuple(owned[i.name])) if i.name in owned and runs_chart(i) else i for i in request.installed
    )
    request = replace(request, installed=tuple(installed))
    if policies.policies:
        request = policies.onto(request, catalogs.snapshots, extensions, bundles)
    return State(request, catalogs.snapshots, extensions, catalogs.resources, bundles, policies, faults)


async def load_catalogs(catalogs: list[ClusterCatalog], store: Snapshots) -> Catalogs:
    """A catalog whose snapshot is lost or unreadable counts as one that has not loaded yet."""
    refs, snapshots = [], {}
    for catalog in catalogs:
        digest = catalog.status.snapshot or ""
        try:
            if digest:
                snapshots[digest] = await store.load(digest)
        except (MissingContentError, InputError, msgspec.DecodeError):
            digest = ""
        refs.append(CatalogRef(catalog.name, digest, catalog.spec.priority, catalog.metadata.labels))
    store.keep_only(snapshots)
    return Catalogs(catalogs, refs, snapshots)


class Definition(NamedTuple):
    name: str
    generation: int
    # The extension that installed it, if one did. One that is kept after an uninstall keeps its label.
    owner: str
    # Or else OLM v1's ClusterExtension that did, by its name among what is installed.
    neighbour: str = ""


def definition_of(crd: Object) -> Definition:
    metadata, theirs = crd["metadata"], olm_v1_owner(crd)
    owner = "" if theirs else (metadata.get("labels") or {}).get(api().owner_name_label, "")
    return Definition(metadata["name"], metadata.get("generation", 0), owner, installed_name(theirs) if theirs else "")


def platform_of(node: Object) -> str | None:
    labels = node["metadata"].get("labels") or {}
    system, arch = labels.get("kubernetes.io/os"), labels.get("kubernetes.io/arch")
    return f"{system}/{arch}" if system and arch else None


class Discovery(NamedTuple):
    version: str
    # Each served API, with the name that its CRD has or would have.
    apis: dict[str, str]

    def facts(self, managed: Collection[str], platforms: Iterable[str | None]) -> Facts:
        ours = tuple(sorted(api for api, crd in self.apis.items() if crd in managed))
        return Facts(self.version, tuple(sorted(self.apis)), ours, tuple(sorted(set(filter(None, platforms)))))

    def owned(self, definitions: Iterable[Definition]) -> dict[str, list[str]]:
        """The served APIs of the CRDs of each extension, also of OLM v1's."""
        owners = {crd.name: owner for crd in definitions if (owner := crd.owner or crd.neighbour)}
        found = dict[str, list[str]]()
        for served, crd in sorted(pair for pair in self.apis.items() if pair[1] in owners):
            found.setdefault(owners[crd], []).append(served)
        return found


async def discover(kube: Kube) -> Discovery:
    version, kinds = await discovery.discover(kube)
    return Discovery(version, {f"{kind.api_version} {kind.kind}": kind.crd for kind in sorted(kinds)})


async def read_state(kube: Kube, catalogs: Catalogs, namespace: str, reporter: Reporter) -> State:
    """With a user's rights, so namespaces are not listed: a selector matches what it did in the last decision."""
    extensions = {extension.name: extension for extension in await kube.read_all(ClusterExtension)}
    bundles = {bundle.name: bundle for bundle in await kube.read_all(Bundle)}
    definitions = list(map(definition_of, await kube.items(CRDS, metadata_only=True)))
    platforms = map(platform_of, await kube.items(NODES, metadata_only=True))
    facts = (served := await discover(kube)).facts({crd.name for crd in definitions if crd.owner}, platforms)
    foreign = await _read_foreign(kube)
    policies = await _read_policies(kube, namespace, reporter)
    state = build_state(catalogs, extensions, bundles, foreign, facts, policies, None, {}, served.owned(definitions))
    for name, fault in state.faults.items():
        reporter.warn(f"{name} is left out of account. {fault}")
    return state


async def _read_foreign(kube: Kube) -> list[Installed]:
    csvs, theirs = await items_if_served(kube, CSVS), await extensions_of_olm_v1(kube)
    return list(filter(None, [*map(provider_of, csvs), *map(olm_v1.provider_of, theirs)]))


async def read_foreign(kube: Kube) -> list[Installed]:
    """What either OLM has installed, with its APIs."""
    found = await _read_foreign(kube)
    if all(item.manager != olm_v1.MANAGER for item in found):
        return found
    owned = (await discover(kube)).owned(map(definition_of, await kube.items(CRDS, metadata_only=True)))
    return [with_apis(item, owned.get(item.name, ())) for item in found]


async def _read_policies(kube: Kube, namespace: str, reporter: Reporter) -> Policies:
    """A cluster that runs an earlier release has none."""
    first_seen, policies = FirstSeen(kube, namespace), []
    try:
        policies = [read_policy(found) for found in await kube.items(Ref.to(ExtensionPolicy))]
        if any(policy.spec.minimum_age for policy in policies):
            await first_seen.load()
    except KubeError as error:
        if error.status not in (403, 404):
            raise
        if error.status == 403:
            reporter.warn(f"ExtensionPolicies are left out of account. {error}")
        policies = []
    return Policies(policies, first_seen.of, now())
