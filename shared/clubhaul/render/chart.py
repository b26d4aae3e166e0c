"""helm+v3: everything about a chart but running Helm, which the caller brings as a function."""

import glob
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from clubhaul.content import Files
from clubhaul.documents import Document, Object
from clubhaul.documents.reader import read_text
from clubhaul.errors import InputError
from clubhaul.render.manifests import bundle_budget, read_objects
from clubhaul.render.options import Options
from clubhaul.render.plain import placed
from clubhaul.render.values import CHART, check_values, read_mapping, schema_of

# Returns what `helm template` prints.
Helm = Callable[[Files, Options], bytes]
_TEST_HOOKS = {"test", "test-success", "test-failure"}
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
    return placed(_without_hooks(helm(files, options)), options.namespace)


def _without_hooks(output: bytes) -> Iterator[Document]:
    refused, budget = [], bundle_budget()
    parts = [b"Helm's output", *_SOURCE.split(output)]
    for source, text in zip(parts[::2], parts[1::2], strict=True):
        for document in read_objects(text, f"{source.decode(errors='replace')} as rendered", budget):
            metadata = document.value["metadata"]
            named = str((metadata.get("annotations") or {}).get("helm.sh/hook") or "")
            hooks = set(named.lower().replace(",", " ").split())
            if others := ", ".join(sorted(hooks - _TEST_HOOKS)):
                refused.append(f"{document.value['kind']} {metadata['name']} ({others})")
            elif not hooks:
                yield document
    if refused:
        raise InputError(
            f"The chart has hooks, which Clubhaul does not run: {'; '.join(refused)}. "
            "Switch them off in the values, or make them ordinary objects."
        )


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
