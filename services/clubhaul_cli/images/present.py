"""The images of the revisions that a cluster keeps."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from clubhaul.api import ClusterExtension
from clubhaul.api.rollout import Installed, Pivot
from clubhaul.cluster.revisions import LostRevisionError, Revisions
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul_cli.connect.cluster import open_kube, system_namespace
from clubhaul_cli.images.uses import Survey, Use, spellings, uses_of


async def survey_present() -> Survey:
    survey = Survey()
    async with open_kube() as kube:
        extensions = await kube.read_all(ClusterExtension)
        for extension in extensions:
            # During a pivot, pods of both revisions may run.
            holders: list[Installed | Pivot | None] = [extension.status.install, extension.status.pivot]
            for holder in filter(None, holders):
                try:
                    survey.images += await read_uses(kube, extension.name, holder)
                except LostRevisionError as error:
                    survey.unknown[extension.name] = f"{error} The history may know: add `--at now`."
        try:
            pulled = await _pulled(kube, {extension.spec.namespace for extension in extensions})
        except KubeError as error:
            survey.warnings.append(f"The digests behind tags are left out: {error}")
            return survey
    homes = {extension.name: extension.spec.namespace for extension in extensions}
    for place, use in enumerate(survey.images):
        digests = {digest for name in spellings(use.image) for digest in pulled.get((homes[use.extension], name), ())}
        survey.images[place] = replace(use, digests=tuple(sorted(digests)))
    return survey


async def read_uses(kube: Kube, name: str, holder: Installed | Pivot) -> list[Use]:
    namespace = system_namespace()
    try:
        rendering = await Revisions(kube, namespace, name).load(holder.revision)
    except KubeError as error:
        if error.status != 403:
            raise
        raise ClubhaulError(f"Revisions are Secrets in {namespace}, which you may not read. Ask for that.") from None
    return list(uses_of(name, holder.target.version, rendering.images(holder.target)))


async def _pulled(kube: Kube, namespaces: Iterable[str]) -> dict[tuple[str, str], set[str]]:
    """The digests that pods report, by namespace and image."""
    pulled = defaultdict(set)
    for namespace in sorted(namespaces):
        for pod in await kube.items(Ref("v1", "Pod", namespace=namespace)):
            spec, status = pod["spec"], pod.get("status", {})
            images = {c["name"]: c.get("image", "") for c in (*spec["containers"], *spec.get("initContainers", ()))}
            for state in (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())):
                if digest := state.get("imageID", "").partition("@")[2]:
                    for name in spellings(images.get(state["name"], "")):
                        pulled[namespace, name].add(digest)
    return pulled
