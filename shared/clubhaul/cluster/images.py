"""Which extension runs or names an image: now, from its revisions, or at a past time, from the history."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
from msgspec.structs import replace
from pydantic import ValidationError

from clubhaul.api import ClusterExtension
from clubhaul.api.rollout import Installed, Pivot
from clubhaul.audit.history import RESTORED, Envelope
from clubhaul.audit.state import State
from clubhaul.cluster.owned_pods import OwnedPod, owned_pods
from clubhaul.cluster.revisions import LostRevisionError, Revisions
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.events.pivot import Images
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.sources.references import parse_reference

_DIGEST = re.compile(r"(?:.*@)?(sha(?:256|512):[0-9a-f]+)|([0-9a-f]{12,})")
_TAG = re.compile(r":[\w][\w.-]*$")
_UNRECORDED = "The history has no record of its images at that time: that pivot is trimmed, lost, or from 0.1.0."


class Use(msgspec.Struct, frozen=True, order=True):
    extension: str
    version: str
    use: Literal["run", "named", "bundle", "operand"]
    image: str
    # What the nodes have pulled for a tag.
    digests: tuple[str, ...] = ()
    # For an operand: the custom resource, and its pods that run the image.
    owner: str = ""
    pods: tuple[str, ...] = ()


class Survey(msgspec.Struct):
    images: list[Use] = []
    # Why an extension's images cannot be known, by its name.
    unknown: dict[str, str] = {}
    warnings: list[str] = []
    # The nearest release without the image, by extension. None if it has none.
    nearest: dict[str, str | None] = {}


def uses_of(extension: str, version: str, images: Images) -> Iterator[Use]:
    yield from (Use(extension, version, "run", image) for image in images.run)
    yield from (Use(extension, version, "named", image) for image in images.named)
    if images.bundle:
        yield Use(extension, version, "bundle", images.bundle)


def narrowed(survey: Survey, question: str) -> Survey:
    """A digest is found under any name, since a mirror renames an image."""
    uses, warnings, question = sorted(set(survey.images)), survey.warnings, question.strip()
    if found := _DIGEST.fullmatch(question.lower()):
        start = found[1] or f"sha256:{found[2]}"
        if blind := sum("@" not in use.image and not use.digests for use in uses):
            said = f"Images that are known by their tag alone cannot match a digest ({blind}). Ask by name too."
            warnings = [*warnings, said]
        uses = [use for use in uses if any(d.startswith(start) for d in (use.image.partition("@")[2], *use.digests))]
    else:
        parts = spellings(question.rpartition("://")[2])
        uses = [use for use in uses if any(_has(name, part) for name in spellings(use.image) for part in parts)]
    return Survey(uses, survey.unknown, warnings)


def _has(image: str, part: str) -> bool:
    """With a tag, that is the whole tag, and what stands before it is whole steps of the name."""
    if not _TAG.search(part) or image.startswith(f"{part}/"):
        return part in image
    tagged = image.partition("@")[0]
    return f"/{tagged if _TAG.search(tagged) or '@' in image else f'{tagged}:latest'}".endswith(
        part if part.startswith((":", "/")) else f"/{part}"
    )


def spellings(image: str) -> set[str]:
    """As it is written, and with what Docker takes for granted."""
    with suppress(InputError):
        found = parse_reference(image)
        return {image.lower(), f"{found.host}/{found.repository}{image.removeprefix(found.name)}".lower()}
    return {image.lower()}


async def survey_present(kube: Kube, namespace: str) -> Survey:
    survey = Survey()
    extensions = await kube.read_all(ClusterExtension)
    for extension in extensions:
        # During a pivot, pods of both revisions may run.
        holders: list[Installed | Pivot | None] = [extension.status.install, extension.status.pivot]
        for holder in filter(None, holders):
            try:
                survey.images += await _read_uses(kube, namespace, extension.name, holder)
            except LostRevisionError as error:
                survey.unknown[extension.name] = f"{error} The history may know: add `--at now`."
    homes, pods = {extension.name: extension.spec.namespace for extension in extensions}, None
    try:
        pods = await kube.items(Ref("v1", "Pod"))
        survey.images += _operands(await owned_pods(kube, pods), extensions)
    except KubeError as error:
        survey.warnings.append(f"The pods that custom resources own are left out: {error}")
    try:
        if pods is None:
            pods = [pod for home in {*homes.values()} for pod in await kube.items(Ref("v1", "Pod", namespace=home))]
    except KubeError as error:
        survey.warnings.append(f"The digests behind tags are left out: {error}")
        return survey
    pulled = defaultdict(set)
    for pod in pods:
        for image, digest in _running(pod):
            for name in spellings(image) if digest else ():
                pulled[pod["metadata"]["namespace"], name].add(digest)
    for place, use in enumerate(survey.images):
        digests = {digest for name in spellings(use.image) for digest in pulled.get((homes[use.extension], name), ())}
        survey.images[place] = use if use.owner else replace(use, digests=tuple(sorted(digests)))
    return survey


def _operands(pods: Iterable[OwnedPod], extensions: Iterable[ClusterExtension]) -> Iterator[Use]:
    versions = {e.name: e.status.running.target.version for e in extensions if e.status.running}
    found: dict[Use, list[tuple[str, str]]] = defaultdict(list)
    for extension, owner, pod in pods:
        for image, digest in _running(pod) if extension in versions else ():
            use = Use(extension, versions[extension], "operand", image, owner=owner)
            found[use].append((f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", digest))
    for use, pairs in found.items():
        names, digests = (tuple(sorted(set(column) - {""})) for column in zip(*pairs, strict=True))
        yield replace(use, pods=names, digests=digests)


async def _read_uses(kube: Kube, namespace: str, name: str, holder: Installed | Pivot) -> list[Use]:
    try:
        rendering = await Revisions(kube, namespace, name).load(holder.revision)
    except KubeError as error:
        if error.status != 403:
            raise
        raise ClubhaulError(f"Revisions are Secrets in {namespace}, which you may not read. Ask for that.") from None
    return list(uses_of(name, holder.target.version, rendering.images(holder.target)))


def _running(pod: Object) -> Iterator[tuple[str, str]]:
    """Each container's image, and its digest once the pod reports that."""
    spec, status = pod["spec"], pod.get("status", {})
    states = (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ()))
    digests = {state["name"]: state.get("imageID", "").partition("@")[2] for state in states}
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        yield container.get("image", ""), digests.get(container["name"], "")


class Starts:
    """Of each extension, the start of the last completed pivot and of all that followed it."""

    def __init__(self) -> None:
        self._state = State()
        self._starts: dict[str, list[Envelope]] = {}

    def add(self, event: Envelope) -> None:
        self._state.add(event)
        if event.topic == RESTORED:
            for record in self._state.extensions.values():
                own = self._starts.setdefault(record.uid, [])
                own[:] = [start for start in own if start.text("version") in (record.version, record.pending)]
        starts = self._starts.setdefault(event.text("uid"), [])
        if event.topic == "pivot.started":
            starts.append(event)
        elif event.topic == "pivot.completed":
            starts[:] = [start for start in starts if start.data.get("revision") == event.data.get("revision")][-1:]

    def survey(self) -> Survey:
        survey = Survey()
        for name, extension in self._state.extensions.items():
            starts = self._starts[extension.uid]
            if extension.removed:
                continue
            if extension.version and extension.version not in (start.text("version") for start in starts):
                survey.unknown[name] = _UNRECORDED
            for start in starts:
                try:
                    survey.images += uses_of(name, start.text("version"), Images.model_validate(start.data["images"]))
                except (KeyError, ValidationError):
                    survey.unknown[name] = _UNRECORDED
        return survey


async def fill_in(kube: Kube, namespace: str, survey: Survey, at: datetime, first: datetime | None) -> None:
    """A revision that has been installed since before that time tells what the history cannot."""
    known = {use.extension for use in survey.images} - set(survey.unknown)
    for extension in await kube.read_all(ClusterExtension):
        name, status, created = extension.name, extension.status, extension.metadata.creation_timestamp
        if name in known or not (install := status.install):
            continue
        if created and created <= at and (not first or created < first.replace(microsecond=0)):
            survey.unknown[name] = _UNRECORDED
        later = [r for r in status.revisions if r.number > install.revision and r.started_at <= at]
        if name in survey.unknown and install.event.time and install.event.time <= at and not later:
            with suppress(LostRevisionError):
                survey.images += await _read_uses(kube, namespace, name, install)
                del survey.unknown[name]
