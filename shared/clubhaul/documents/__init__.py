"""Read files of YAML or JSON the way kubectl and opm do, within stated limits."""

from clubhaul.documents.document import Document, Object, UnreadableError, at, mapping_at, mappings_in
from clubhaul.documents.kube_yaml import dump_yaml
from clubhaul.documents.reader import parse_documents, read_documents

__all__ = [
    "Document",
    "Object",
    "UnreadableError",
    "at",
    "dump_yaml",
    "mapping_at",
    "mappings_in",
    "parse_documents",
    "read_documents",
]
