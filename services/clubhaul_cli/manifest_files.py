"""Files of resources that a user names. On a cluster, the API server would refuse their unknown keys."""

import functools
from collections.abc import Collection, Iterator
from pathlib import Path

from clubhaul.api.names import OLM
from clubhaul.content import list_files
from clubhaul.documents import Document, at, mappings_in, read_documents
from clubhaul.documents.keys import Shape, check_keys, shape_of
from clubhaul.documents.resources import resource_shape, resources_in

SUFFIXES = (".yaml", ".yml", ".json")


def read_resources(path: Path, kinds: Collection[str]) -> Iterator[Document]:
    """A folder stands for the YAML and JSON files in it."""
    files = [path / name for name in list_files(path) if name.lower().endswith(SUFFIXES)] if path.is_dir() else [path]
    for whole in (document for file in files for document in read_documents(file)):
        # Both of Clubhaul's APIs are read alike.
        for obj in mappings_in([whole.value, *mappings_in(at(whole.value, "items"))]):
            obj.update(OLM.converted(obj))
        for document in resources_in(whole, kinds):
            if (kind := document.value["kind"]) in ("ClusterCatalog", "ClusterExtension"):
                check_keys(document, _shape(kind))
            yield document


@functools.cache
def _shape(kind: str) -> Shape:
    from clubhaul import api

    return resource_shape(shape_of(getattr(api, kind).model_fields["spec"].annotation.model_json_schema()))
