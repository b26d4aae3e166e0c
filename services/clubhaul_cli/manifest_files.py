"""Files of resources that a user names. On a cluster, the API server would refuse their unknown keys."""

import functools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from clubhaul.api.names import OLM
from clubhaul.content import list_files
from clubhaul.documents import Document, at, mappings_in, read_documents
from clubhaul.documents.keys import Shape, check_keys, shape_of
from clubhaul.documents.resources import resource_shape, resources_in
from clubhaul.errors import InputError
from clubhaul.versions import parse_range

if TYPE_CHECKING:
    from clubhaul.api.model import Resource
R = TypeVar("R", bound="Resource")
SUFFIXES = (".yaml", ".yml", ".json")
# Where YAML would make a number of a text, and under which keys. No key means all.
_TEXTS = (
    ("metadata", "name"),
    ("metadata", "labels", ""),
    ("metadata", "annotations", ""),
    ("spec", "namespace"),
    ("spec", "approval", "approved"),
    ("spec", "approval", "override", "version"),
    ("spec", "rollback", "to"),
    ("spec", "rollback", "avoid", ""),
    ("spec", "source", "catalog", "packageName version"),
    ("spec", "source", "catalog", "channels", ""),
    ("spec", "source", "catalog", "selector", "matchLabels", ""),
)


def files_in(path: Path) -> list[Path]:
    """A folder stands for the YAML and JSON files in it."""
    return [path / name for name in list_files(path) if name.lower().endswith(SUFFIXES)] if path.is_dir() else [path]


def read_resources(path: Path, kinds: Collection[str]) -> Iterator[Document]:
    for whole in (document for file in files_in(path) for document in read_documents(file)):
        # Both of Clubhaul's APIs are read alike.
        for obj in mappings_in([whole.value, *mappings_in(at(whole.value, "items"))]):
            obj.update(OLM.converted(obj))
        for document in resources_in(whole, kinds):
            if (kind := document.value["kind"]) in ("ClusterCatalog", "ClusterExtension", "ExtensionPolicy"):
                check_keys(document, _shape(kind))
            yield document


@functools.cache
def _shape(kind: str) -> Shape:
    from clubhaul.api import ClusterCatalog, ClusterExtension
    from clubhaul.api.extension_policy import ExtensionPolicy

    model: Any = next(m for m in (ClusterCatalog, ClusterExtension, ExtensionPolicy) if m.__name__ == kind)
    return resource_shape(shape_of(model.model_fields["spec"].annotation.model_json_schema()))


def as_resource(document: Document, model: type[R]) -> R:
    """Without its status, and without the metadata that a cluster gives."""
    from pydantic import ValidationError

    obj = document.value
    for *steps, names in _TEXTS:
        document.keep_text(at(obj, *steps), *names.split())
    metadata = {key: value for key in ("name", "labels", "annotations") if (value := at(obj, "metadata", key))}
    try:
        parse_range(str(at(obj, "spec", "source", "catalog", "version") or ""))
    except InputError as error:
        raise InputError(f"{document.at('spec', 'source', 'catalog', 'version')}: {error}") from None
    try:
        return model.model_validate({"metadata": {"name": None} | metadata, "spec": obj.get("spec")})
    except ValidationError as error:
        fault = error.errors()[0]
        where, name = document.at(*fault["loc"]), ".".join(map(str, fault["loc"]))
        raise InputError(f"{where}: {name}: {fault['msg']}. Correct it.") from None
