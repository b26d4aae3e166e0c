"""helm+v3: everything about a chart but running Helm, which the caller brings as a function."""

import base64
import glob
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from clubhaul.content import Files
from clubhaul.digests import digest_of, fit_name, short
from clubhaul.documents import Document, Object, at, mapping_at, parse_documents
from clubhaul.documents.reader import read_text
from clubhaul.errors import InputError
from clubhaul.render.hooks import as_installed, is_hook
from clubhaul.render.manifests import bundle_budget, objects_in
from clubhaul.render.options import Options
from clubhaul.render.plain import in_namespace, placed
from clubhaul.render.values import CHART, check_values, read_mapping, schema_of

# Returns what `helm template` prints.
Helm = Callable[[Files, Options], bytes]
# `helm template` leaves NOTES.txt out, so one more template prints it as a comment.
NOTES_TEMPLATE = '# clubhaul-notes: {{ include (print .Template.BasePath "/NOTES.txt") . | b64enc }}'
_NOTES = re.compile(rb"^# clubhaul-notes: ((?:[A-Za-z0-9+/=]{4})*)$", re.MULTILINE)
_MAX_RELEASE_NAME = 53
_SOURCE = re.compile(rb"^---\n# Source: [^/\n]*/(.*)\n", re.MULTILINE)
_DEFAULT = "templates/.?*"
_UNSUPPORTED = re.compile(r"\*\*|(?<!\\)\[[^\]]*$")
# Where Go's patterns differ from fnmatch's: an escape, and how a class is negated.
_GO = re.compile(r"\\(.)|\[\^|\[!")
_CLASSES = {"[^": "[!", "[!": "[\0!"}


def read_chart(files: Files) -> Object:
    """Chart.yaml, of a chart that can be installed."""
    chart = read_mapping(files, CHART)
    for field in ("name", "version"):
        if not isinstance(chart.get(field), str) or not chart[field]:
            raise InputError(f"{CHART} has no {field}. Add it.")
    if chart.get("type") == "library":
        raise InputError(
            f"{CHART} says that this is a library chart, which installs nothing. Use an application chart."
        )
    read_mapping(files, "values.yaml")
    schema_of(files)
    return chart


def render_chart(files: Files, options: Options, helm: Helm | None) -> list[Object]:
    read_chart(files)
    check_values(files, dict(options.config))
    if helm is None:
        raise InputError("It is a Helm chart, and no way to run Helm was given. Pass helm=.")
    documents = [each for each in _documents(helm(files, options), options.revision) if as_installed(each.value)]
    objects = placed((each for each in documents if not is_hook(each.value)), options.namespace)
    # Hooks of several events may share a name.
    return [*objects, *in_namespace([each.value for each in documents if is_hook(each.value)], options.namespace)]


def _documents(output: bytes, revision: int) -> Iterator[Document]:
    budget, parts = bundle_budget(), [b"Helm's output", *_SOURCE.split(output)]
    for source, text in zip(parts[::2], parts[1::2], strict=True):
        for document in parse_documents(text, f"{source.decode(errors='replace')} as rendered", budget):
            metadata = mapping_at(document.value, "metadata")
            if at(metadata, "annotations", "helm.sh/hook") and (start := metadata.pop("generateName", None)):
                # After a crash, it must be found again by its name.
                metadata.setdefault("name", f"{start}{short(digest_of([revision, document.line, len(text)]), 5)}")
            yield from objects_in(document)


def notes_in(output: bytes) -> str:
    found = _NOTES.search(output)
    return base64.b64decode(found[1]).decode(errors="replace").strip() if found else ""


def release_name(files: Files, options: Options) -> str:
    name = options.release_name or options.name
    name = name or re.sub("[^a-z0-9]+", "-", read_mapping(files, CHART)["name"].lower()).strip("-")
    return name if len(name) <= _MAX_RELEASE_NAME else fit_name(name, name, _MAX_RELEASE_NAME)


def with_helms_marks(obj: Object, release: str, namespace: str) -> Object:
    """By these, `helm upgrade --install` takes an object that Clubhaul has let go of."""
    metadata = obj["metadata"]
    labels = (metadata.get("labels") or {}) | {"app.kubernetes.io/managed-by": "Helm"}
    marks = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
    return obj | {"metadata": metadata | {"labels": labels, "annotations": (metadata.get("annotations") or {}) | marks}}


def packaged_by_helm(chart: Path) -> Callable[[Path], bool]:
    """A test of each file and folder. The last rule that matches decides."""
    lines = read_text(file).splitlines() if (file := chart / ".helmignore").is_file() else []
    rules = []
    for number, rule in enumerate(map(str.strip, [*lines, _DEFAULT]), 1):
        if rule and not rule.startswith("#"):
            if _UNSUPPORTED.search(rule):
                raise InputError(f"{file}, line {number}: Helm takes no ** and no unclosed [. Correct the pattern.")
            rules.append(rule)

    def is_packaged(path: Path) -> bool:
        matching = (rule for rule in reversed(rules) if _matches(rule.removeprefix("!"), path, chart))
        return next(matching, "!").startswith("!")

    return is_packaged


def _matches(rule: str, path: Path, chart: Path) -> bool:
    if rule.endswith("/") and not path.is_dir():
        return False
    pattern = _GO.sub(lambda found: _CLASSES.get(found[0]) or glob.escape(found[1]), rule.removesuffix("/"))
    names = path.relative_to(chart).parts if "/" in pattern else (path.name,)
    parts = pattern.removeprefix("/").split("/")
    return len(names) == len(parts) and all(map(fnmatchcase, names, parts))
