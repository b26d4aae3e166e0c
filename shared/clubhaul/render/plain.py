"""plain+v0: static manifests, applied as they are."""

from collections.abc import Iterable, Iterator

from clubhaul.content import Files
from clubhaul.documents import Document, Object
from clubhaul.errors import ConfigError, InputError
from clubhaul.render.manifests import CRD, cluster_scoped_kinds, kind_of, read_manifests
from clubhaul.render.options import Options


def distinct(documents: Iterable[Document], namespace: str = "") -> Iterator[Object]:
    """The objects, of which there must be at least one, and none twice."""
    seen: dict[object, str] = {}
    for document in documents:
        obj = document.value
        metadata = obj["metadata"]
        identity = kind_of(obj), str(metadata.get("namespace") or namespace), metadata["name"]
        if identity in seen:
            raise InputError(
                f"{document.where}: {obj['kind']} {metadata['name']} is also in {seen[identity]}. Keep one."
            )
        if kind_of(obj) == CRD and not _names_its_kind(obj.get("spec")):
            raise InputError(f"{document.where}: this CRD lacks spec.group or spec.names.kind. Add them.")
        seen[identity] = document.where
        yield obj
    if not seen:
        raise InputError("It holds no Kubernetes object. Add at least one.")


def _names_its_kind(spec: object) -> bool:
    if not isinstance(spec, dict) or not isinstance(spec.get("names"), dict):
        return False
    return isinstance(spec.get("group"), str) and isinstance(spec["names"].get("kind"), str)


def placed(documents: Iterable[Document], namespace: str) -> list[Object]:
    return in_namespace(list(distinct(documents, namespace)), namespace)


def in_namespace(objects: list[Object], namespace: str) -> list[Object]:
    """A namespaced object that names no namespace goes into the extension's, as with `kubectl apply -n`."""
    cluster_scoped = cluster_scoped_kinds(objects)
    for obj in objects:
        if kind_of(obj) in cluster_scoped:
            obj["metadata"].pop("namespace", None)
        elif not obj["metadata"].get("namespace"):
            obj["metadata"]["namespace"] = namespace
    return objects


def check_plain(files: Files) -> None:
    for _ in distinct(read_manifests(files)):
        pass


def render_plain(files: Files, options: Options) -> list[Object]:
    if options.config:
        keys = ", ".join(sorted(options.config))
        raise ConfigError(f"config.inline sets {keys}, but a plain+v0 bundle takes no configuration. Remove it.")
    return placed(read_manifests(files), options.namespace)
