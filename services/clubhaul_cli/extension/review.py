"""`diff --base --head`: read two folders of manifests, and print their review as text, JSON or a comment."""

import html
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy, read_policy
from clubhaul.documents import Document, Object, at
from clubhaul.documents.text import one_line
from clubhaul.errors import InputError
from clubhaul.install.diff import sections_of
from clubhaul.kube import Ref
from clubhaul.local.catalogs import last_name, opened
from clubhaul.local.cluster_catalogs import Downloads
from clubhaul.local.manifest_folder import Manifests
from clubhaul.local.review import Review, review
from clubhaul_cli.manifest_files import as_resource, files_in, read_resources
from clubhaul_cli.output import TERMINAL, Comment, say, say_json

_KINDS = ("ClusterExtension", "ClusterCatalog", "ExtensionPolicy", "Bundle", "ConfigMap")
# GitHub takes 65,536 characters in a comment, and GitLab more.
_COMMENT_LENGTH = 60_000


def show_review(base: Path, head: Path, catalogs: Sequence[str], output: Comment) -> int:
    before, after = _read(base), _read(head)
    if not (before.extensions or after.extensions or after.problems):
        raise InputError(f"Neither {base} nor {head} holds a ClusterExtension. Name the folders of your manifests.")

    async def get(ref: Ref) -> Object:
        held = (before.config_maps | after.config_maps).items()
        if found := next((obj for other, obj in held if (other.kind, other.name) == (ref.kind, ref.name)), None):
            return found
        raise InputError(f"Its {ref.kind} {ref.name} cannot be read from the folder. Give a copy with --catalog.")

    with ExitStack() as exits:
        downloads = Downloads(Path(exits.enter_context(tempfile.TemporaryDirectory())), get, "", TERMINAL)
        paths = [exits.enter_context(opened(source, TERMINAL)) for source in catalogs]
        given = dict(zip(_names(catalogs, after), paths, strict=True))
        # An extension that cannot be read would pass for one that is uninstalled.
        reviews = [] if after.problems else review(before, after, downloads, given)
    problems = [*after.problems, *(problem for each in reviews for problem in each.problems)]
    if output is Comment.json:
        say_json({"ok": not problems, "problems": problems, "extensions": list(map(_as_json, reviews))})
    elif output is Comment.markdown:
        say(as_comment(reviews, problems))
    else:
        blocks = [[f"== {_title(each)}", *_lines(each)] for each in reviews if not each.problems]
        say(
            "\n\n".join(
                "\n".join(block) for block in [*blocks, [_verdict(reviews, problems), *map(one_line, problems)]]
            )
        )
    return int(bool(problems))


def _names(sources: Sequence[str], manifests: Manifests) -> list[str]:
    """A catalog stands in for the folder's of its name, or for its only one."""
    fetched = [name for name, catalog in manifests.catalogs.items() if not catalog.spec.source.curated]
    names = [Path(s).resolve().name.partition(".")[0] if Path(s).exists() else last_name(s) for s in sources]
    if len(set(names)) < len(names):
        raise InputError("Two of --catalog have one name. Name each after the ClusterCatalog that it stands for.")
    return fetched if len(fetched) == len(names) == 1 else names


def _read(folder: Path) -> Manifests:
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Name a folder of manifests, which may be empty.")
    manifests, places = Manifests(), dict[tuple[str, str], Document]()
    for file in files_in(folder):
        try:
            for document in read_resources(file, _KINDS):
                _add(manifests, document, places)
        except InputError as error:
            manifests.problems += str(error).split("\n")
    return manifests


def _add(manifests: Manifests, document: Document, places: dict[tuple[str, str], Document]) -> None:
    kind, name = document.value["kind"], str(at(document.value, "metadata", "name"))
    if kind == "ConfigMap":
        manifests.config_maps[Ref("v1", kind, name, at(document.value, "metadata", "namespace") or "")] = document.value
        return
    # trust-manager and Fleet have Bundles too.
    if kind == "Bundle" and document.value.get("apiVersion") != Bundle.names().api_version:
        return
    if (first := places.setdefault((kind, name), document)).value != document.value:
        raise InputError(f"{document.where}: the {kind} {name} is also in {first.where}. Name a folder that has one.")
    if kind == "ClusterExtension":
        manifests.extensions[name], manifests.documents[name] = as_resource(document, ClusterExtension), document
    elif kind == "ClusterCatalog":
        manifests.catalogs[name] = as_resource(document, ClusterCatalog)
    elif kind == "Bundle":
        manifests.bundles[name] = as_resource(document, Bundle)
    elif (policy := read_policy(as_resource(document, ExtensionPolicy).to_object())).problem:
        raise InputError(f"{document.at('spec', 'selector')}: {policy.problem}. Correct it.")
    else:
        manifests.policies[name] = policy


def _as_json(each: Review) -> Object:
    first, *later = each.versions
    about_it = {"name": each.name, "from": first or None, "hops": list(filter(None, later)), "uninstalled": "" in later}
    return about_it | {
        "changes": each.changes and each.changes.to_object(),
        "notes": each.notes,
        "problems": each.problems,
    }


def _title(each: Review) -> str:
    way = " -> ".join(version or "not installed" for version in each.versions)
    return one_line(f"{each.name}: {way}{'' if each.versions[1:] else ', configured anew'}")


def _lines(each: Review, most: int | None = None) -> Iterator[str]:
    yield from map(one_line, each.notes)
    for title, lines in (sections_of(each.changes) if each.changes else {}).items():
        shown = lines[:most]
        yield from ("", f"{title}:", *(f"  {line}" for line in shown))
        yield from [f"  and {len(lines) - len(shown)} more"] * (shown != lines)


def _verdict(reviews: Sequence[Review], problems: Sequence[str]) -> str:
    if problems:
        return "This change cannot be made:"
    return "This change can be made." if reviews else "No extension changes."


def as_comment(reviews: Sequence[Review], problems: Sequence[str]) -> str:
    """Lists are cut until it fits, and then the details and the last extensions go."""
    sound = [each for each in reviews if not each.problems]
    for most, count in (*((most, len(sound)) for most in (300, 100, 30, 10, 3, 1, 0)), (0, 50), (0, 5), (0, 0)):
        parts = [f"### {_verdict(reviews, problems).rstrip(':.')}"]
        parts += [_fenced([one_line(problem)[:1000] for problem in problems[:40]])] if problems else []
        for each in sound[:count]:
            summary = f"<details><summary><code>{html.escape(_title(each))}</code></summary>"
            parts += [summary, _fenced(list(_lines(each, most))), "</details>"]
        left_out = len(sound[count:]) + len(problems[40:])
        parts += [f"{left_out} more are left out. The text form has all."] if left_out else []
        if len((text := "\n\n".join(parts)).encode()) <= _COMMENT_LENGTH:
            break
    return text


def _fenced(lines: Sequence[str]) -> str:
    text = "\n".join(lines).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
