"""Gather what `plan` decides on, from arguments and files or from the cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from clubhaul.documents import Document, Object
from clubhaul.errors import InputError
from clubhaul.local.catalogs import blame_unread_files, load_catalog
from clubhaul.resolve import Facts, Request, Snapshots, Want, offline, parse_want
from clubhaul.resolve.decide import distinct_wants
from clubhaul.versions import parse_range
from clubhaul_cli.manifest_files import SUFFIXES, read_resources
from clubhaul_cli.output import TERMINAL, note

if TYPE_CHECKING:
    from clubhaul.api import ClusterExtension


@dataclass
class Asked:
    wants: list[Want] = field(default_factory=list)
    # The extensions that were given as files, as they were written.
    manifests: dict[str, Object] = field(default_factory=dict)
    # Those that are there for another's sake. As on the cluster, they choose last.
    yielding: set[str] = field(default_factory=set)


def read_asked(arguments: Sequence[str], files: Sequence[Path], namespace: str) -> Asked:
    """An argument that names a YAML or JSON file is read like one of `files`."""
    asked = Asked()
    named = [a for a in arguments if a.lower().endswith(SUFFIXES) or (a.startswith((".", "/")) and Path(a).exists())]
    for path in (*files, *map(Path, named)):
        if not (found := list(read_resources(path, ["ClusterExtension"]))):
            raise InputError(f"{path} holds no ClusterExtension. Name a file that does, or a WANT.")
        for document in found:
            _add(asked, document, document.value)
    wants = [parse_want(text) for text in arguments if text not in named]
    # Every extension has a namespace, and without one the resolver would not judge install modes.
    asked.wants += [replace(want, namespace=namespace or want.key.replace(".", "-")) for want in wants]
    asked.wants.sort(key=lambda want: want.name in asked.yielding)
    asked.wants = distinct_wants(asked.wants)
    return asked


def _add(asked: Asked, document: Document, obj: Object) -> None:
    from clubhaul.api.resolution import REQUIRED_BY_ANNOTATION
    from clubhaul.cluster.request import want_of

    extension = _extension(document, obj)
    if extension.spec.source.catalog is None:
        note(f"{document.where}: {extension.name} names no catalog package, so it is left out of the plan.")
        return
    if asked.manifests.setdefault(extension.name, obj) != obj:
        raise InputError(f"{document.where}: there is another ClusterExtension {extension.name}. Rename or remove one.")
    try:
        parse_range(extension.spec.source.catalog.version or "")
    except InputError as error:
        raise InputError(f"{document.at('spec', 'source', 'catalog', 'version')}: {error}") from None
    asked.wants.append(want_of(extension, {}))
    if REQUIRED_BY_ANNOTATION in extension.metadata.annotations:
        asked.yielding.add(extension.name)


def _extension(document: Document, obj: Object) -> "ClusterExtension":
    from pydantic import ValidationError

    from clubhaul.api import ClusterExtension

    def at(*keys: str) -> object:
        value: object = obj
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    document.keep_text(at("metadata"), "name")
    document.keep_text(at("spec"), "namespace")
    document.keep_text(at("spec", "approval"), "approved")
    document.keep_text(at("spec", "approval", "override"), "version")
    document.keep_text(at("spec", "rollback"), "to")
    document.keep_text(at("spec", "rollback", "avoid"))
    document.keep_text(at("spec", "source", "catalog"), "packageName", "version")
    for texts in (("channels",), ("selector", "matchLabels")):
        document.keep_text(at("spec", "source", "catalog", *texts))
    document.keep_text(at("metadata", "annotations"))
    metadata = {"name": at("metadata", "name"), "annotations": at("metadata", "annotations") or {}}
    try:
        return ClusterExtension.model_validate({"metadata": metadata, "spec": obj.get("spec")})
    except ValidationError as error:
        fault = error.errors()[0]
        where, name = document.at(*fault["loc"]), ".".join(map(str, fault["loc"]))
        raise InputError(f"{where}: {name}: {fault['msg']}. Correct it.") from None


def read_installed(pairs: Sequence[str]) -> dict[str, str]:
    installed: dict[str, str] = {}
    for pair in pairs:
        package, _, version = (side.strip() for side in pair.partition("="))
        if not package or not version:
            raise InputError(f"--installed {pair} is not PKG=VERSION. Write it like my-operator=1.2.3.")
        if installed.setdefault(package, version) != version:
            raise InputError(f"--installed gives two versions of {package}. Keep one.")
    return installed


def from_files(
    sources: Sequence[str], priorities: Sequence[int], asked: Asked, installed: Mapping[str, str], facts: Facts
) -> tuple[Request, Snapshots]:
    if priorities and len(priorities) != len(sources):
        raise InputError("Give one --priority for each --catalog, in the same order, or none.")
    ranked = zip(sources, priorities or [0] * len(sources), strict=True)
    catalogs = [load_catalog(source, TERMINAL, priority) for source, priority in ranked]
    blame_unread_files(catalogs, (want.package for want in asked.wants))
    return offline(catalogs, asked.wants, installed, facts)


def onto_cluster(request: Request, asked: Asked, facts: Facts) -> Request:
    """What is asked takes the place of the extension of that name, or of the one that has that package."""
    wants = {want.key: want for want in request.wants}
    for want in asked.wants:
        same = [w for w in request.wants if w.package == want.package and w.components != "Controller"]
        if want.key not in asked.manifests and len(same) == 1 and not want.name:
            want = replace(same[0], channels=want.channels or same[0].channels, version=want.version)
        wants[want.key] = want
    given = {"kube_version": facts.kube_version, "platforms": facts.platforms}
    changed = replace(request.facts, **{key: value for key, value in given.items() if value})
    return replace(request, wants=tuple(wants.values()), facts=changed)


def in_full(request: Request) -> Request:
    """A plan shows the whole step, with the dependencies and approvals that the cluster would wait for."""
    return replace(request, wants=tuple(replace(w, add_dependencies=True, approved=None) for w in request.wants))
