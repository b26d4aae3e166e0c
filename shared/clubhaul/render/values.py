"""Check a chart's values against its authors' schemas.

Helm would do this too, but it follows a schema's references to URLs and to local files.
"""

import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Iterator
from typing import Any

from clubhaul.content import Files, open_file, size_of
from clubhaul.differences import field_name
from clubhaul.documents import Object, at, mappings_in, parse_documents
from clubhaul.errors import ConfigError, InputError
from clubhaul.render.manifests import MAX_MANIFEST_BYTES

CHART = "Chart.yaml"
_SCHEMA = "values.schema.json"
_MAX_SUBCHART_BYTES = 100 * 2**20
_MAX_SUBCHART_DEPTH = 8
_SHOWN = 10


def read_small(files: Files, name: str) -> bytes:
    if name in files and size_of(files, name) > MAX_MANIFEST_BYTES:
        raise InputError(f"{name} is larger than {MAX_MANIFEST_BYTES // 2**20} MiB. Make it smaller.")
    return files.get(name, b"")


def read_mapping(files: Files, name: str) -> Object:
    for document in parse_documents(read_small(files, name), name):
        if not isinstance(document.value, dict):
            raise InputError(f"{document.where}: it is not a mapping. Correct it.")
        if name == CHART:
            document.keep_text(document.value, "name", "version")
        return document.value
    return {}


def _refuse_reference(uri: str) -> Any:
    raise ValueError("only references within the file are followed")


def schema_of(files: Files) -> Any:
    import jsonschema_rs

    if not (data := read_small(files, _SCHEMA)).strip():
        return None
    try:
        schema = json.loads(data)
        # Generators write this draft-less address, which stands for the latest draft.
        if isinstance(schema, dict) and str(schema.get("$schema")).rstrip("#").endswith("json-schema.org/schema"):
            del schema["$schema"]
        return jsonschema_rs.validator_for(schema, retriever=_refuse_reference, mask="the value")
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        raise InputError(f"{_SCHEMA} cannot be used: {str(error).splitlines()[0]}. Correct it.") from None


def check_values(files: Files, given: Object) -> None:
    if faults := list(_faults(files, given, ("config", "inline"))):
        more = f"; and {len(faults) - _SHOWN} more" if len(faults) > _SHOWN else ""
        raise ConfigError(f"The values do not match {_SCHEMA}: {'; '.join(faults[:_SHOWN])}{more}. Correct them.")


def _merged(defaults: Object, given: Object) -> Object:
    """As Helm merges: maps by key, and a null removes a default."""
    merged = dict(defaults)
    for key, value in given.items():
        if value is None and key in defaults:
            del merged[key]
        elif isinstance(value, dict) and isinstance(defaults.get(key), dict):
            merged[key] = _merged(defaults[key], value)
        else:
            merged[key] = value
    return merged


def _faults(files: Files, given: Object, path: tuple[str, ...]) -> Iterator[str]:
    if len(path) > _MAX_SUBCHART_DEPTH + 2:
        raise InputError(f"Its subcharts nest more than {_MAX_SUBCHART_DEPTH} deep. Flatten them.")
    values = _merged(read_mapping(files, "values.yaml"), given)
    dependencies = mappings_in(read_mapping(files, CHART).get("dependencies"))
    for subchart in _subcharts(files):
        name = read_mapping(subchart, CHART).get("name")
        for use in [entry for entry in dependencies if entry.get("name") == name] or [{}]:
            key = str(use.get("alias") or name)
            own = values.get(key) or {}
            if isinstance(own, dict):
                whole = _merged(read_mapping(subchart, "values.yaml"), own)
                if _enabled(use, values | {key: whole}):
                    values[key] = whole
                    shared = {"global": values["global"]} if "global" in values else {}
                    yield from _faults(subchart, _merged(own, shared), (*path, key))
    if schema := schema_of(files):
        for error in schema.iter_errors(values):
            yield f"{field_name((*path, *error.instance_path))}: {error.message}"


def _enabled(dependency: Object, values: Object) -> bool:
    for path in str(dependency.get("condition") or "").split(","):
        found = at(values, *path.strip().split("."))
        if isinstance(found, bool):
            return found
    tags, wanted = values.get("tags"), dependency.get("tags")
    said = (
        [tags[t] for t in map(str, wanted) if t in tags] if isinstance(tags, dict) and isinstance(wanted, list) else []
    )
    return any(said) or not said


def _subcharts(files: Files) -> Iterator[Files]:
    for name in sorted(files):
        parts = name.split("/")
        if parts[0] == "charts" and parts[2:] == [CHART]:
            prefix = name.removesuffix(CHART)
            yield {other.removeprefix(prefix): files[other] for other in files if other.startswith(prefix)}
        elif parts[0] == "charts" and len(parts) == 2 and name.endswith(".tgz"):
            yield _packed(files, name)


def _packed(files: Files, name: str) -> Files:
    try:
        with open_file(files, name) as file, gzip.GzipFile(fileobj=file) as stream:
            data = stream.read(_MAX_SUBCHART_BYTES + 1)
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
            members = [member for member in tar if member.isreg()]
            if max(len(data), sum(member.size for member in members)) > _MAX_SUBCHART_BYTES:
                raise InputError(f"{name} unpacks to more than {_MAX_SUBCHART_BYTES // 2**20} MiB. Make it smaller.")
            return {m.name.partition("/")[2]: found.read() for m in members if (found := tar.extractfile(m))}
    except (OSError, EOFError, zlib.error, tarfile.TarError):
        raise InputError(f"{name} is not a packaged chart. Run helm dependency build again.") from None
