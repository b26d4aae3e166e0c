"""A bundle argument: a folder, an archive, an image, or a package and version in a catalog."""

from pathlib import Path

from clubhaul.catalog.blobs import scan_blobs
from clubhaul.catalog.charts import is_archive, is_chart
from clubhaul.content import require_folder
from clubhaul.digests import DNS_LABEL
from clubhaul.documents import Object, read_documents
from clubhaul.errors import InputError
from clubhaul.install.values import values_in
from clubhaul.local.bundles import Checked, checked_bundle, find_blob, folder_in, pull_bundle
from clubhaul.local.catalogs import image_in, opened
from clubhaul.resolve import parse_want
from clubhaul.resolve.causes import Cause, narrate, suggest
from clubhaul.resolve.graph import graph_of
from clubhaul.versions import parse_range
from clubhaul.versions.ranges import places
from clubhaul_cli.output import TERMINAL, note


def locate(source: str, catalogs: list[str] | None) -> Path:
    """The bundle's folder. What is not on disk already is put into the cache."""

    if Path(source).is_file() and source.endswith((".tgz", ".tar.gz")):
        from clubhaul.local.charts import unpacked

        return unpacked(Path(source))
    if source.startswith("oci://"):
        from clubhaul.local.charts import image_of

        return pull_bundle(image_of(source), TERMINAL)
    # A package's own folder may lie here, and is no bundle.
    if Path(source).exists() and not (catalogs and "/" not in source and not Path(source, "manifests").exists()):
        require_folder(Path(source))
        return Path(source)
    if image := source if is_archive(source) else image_in(source):
        return pull_bundle(image, TERMINAL)
    if (catalogs or "@" in source) and not source.startswith((".", "/")):
        return _from_catalog(source, catalogs)
    raise InputError(
        f"{source} is not a folder. Name one, a .tgz file, an image as host/name:tag, a chart as "
        "oci://host/name:version, or package@version in a catalog."
    )


def open_source(source: str, catalogs: list[str] | None) -> Checked:
    folder = locate(source, catalogs)
    return checked_bundle(folder, source, authored=folder == Path(source))


def check_name(name: str) -> str:
    if not DNS_LABEL.fullmatch(name):
        raise InputError(f"{name!r} cannot be a name. Use at most 63 lower-case letters, digits and dashes.")
    return name


def read_config(paths: list[Path] | None) -> Object:
    """Several files and documents are merged, as by Helm."""
    return values_in(document for path in paths or () for document in read_documents(path))


def _from_catalog(wanted: str, catalogs: list[str] | None) -> Path:
    """The highest match in the first catalog that has one."""
    from clubhaul_cli.catalogs import browse

    want = parse_want(wanted)
    versions, names = list[str](), set[str]()
    for sources in [[source] for source in catalogs or ()] or [[]]:
        for listed in browse(sources, wanted=want.package if len(catalogs or ()) < 2 else ""):
            names.add(listed.package.name)
            if listed.package.name != want.package:
                continue
            graph = graph_of(listed.package, want.channels)
            versions += [bundle.version for bundle in graph.ascending]
            if matching := [graph.ascending[p] for p in places(graph.within(parse_range(want.version or "")))]:
                bundle = next((b for b in matching if b.version == want.version), matching[0])
                note(f"{wanted} is {bundle.name} in the catalog {listed.catalog}.")
                embedded = None if is_chart(bundle) else _embedded(sources, want.package, bundle.name)
                return embedded or pull_bundle(bundle.image, TERMINAL)
    if want.package not in names:
        raise InputError(narrate([Cause("no-package", want.package, suggestion=suggest(want.package, names))]))
    known = f"Choose from {', '.join(versions[-20:])}." if versions else "Check the channel."
    raise InputError(f"No bundle matches {wanted}. {known}")


def _embedded(sources: list[str], package: str, name: str) -> Path | None:
    for source in sources:
        with opened(source, TERMINAL) as root:
            if blob := find_blob(scan_blobs(root, lambda problem: None), package, name):
                return folder_in(blob.document().value)
    return None
