"""A registry holds no plain archive, so charts that a catalog names by URL become images, as by `helm push`."""

from pathlib import Path

from clubhaul.catalog.charts import is_archive
from clubhaul.curate.folder import read_part, split, write_package
from clubhaul.curate.subset import images_in
from clubhaul.digests import canonical, digest
from clubhaul.documents import Object
from clubhaul.documents.text import about_address
from clubhaul.local.bundles import pull_all
from clubhaul.local.charts import archive_of
from clubhaul.mirror.layout import Layout
from clubhaul.render.chart import read_chart
from clubhaul.render.formats import open_bundle
from clubhaul.reporter import Reporter
from clubhaul.sources import oci
from clubhaul.sources.web import parse_url


def with_images(root: Path, scratch: Path, reporter: Reporter) -> tuple[Path, Layout | None]:
    """The catalog with an image in place of each archive, and a layout that has those images."""
    if not (archives := list(filter(is_archive, images_in(root)))):
        return root, None
    folders = pull_all(archives, reporter)
    (layout := Layout(scratch / "charts")).create()
    for name, part in split(root, scratch, reporter.warn).items():
        blobs = list(read_part(part.path))
        for blob in blobs:
            if blob["schema"] == "olm.bundle" and blob.get("image") in folders:
                blob["image"] = _add(layout, name, blob["image"], folders[blob["image"]])
        write_package(scratch / "catalog", name, blobs)
    return scratch / "catalog", layout


def _add(layout: Layout, chart: str, url: str, folder: Path) -> str:
    """The same archive always gives the same image."""

    def blob(media_type: str, data: bytes) -> Object:
        (path := layout.blob(digest(data))).parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        return {"mediaType": media_type, "digest": digest(data), "size": len(data)}

    with about_address(url):
        config = blob(oci.CHART_CONFIG, canonical(read_chart(open_bundle(folder))))
    layer = blob(oci.CHART_LAYER, archive_of(folder).read_bytes())
    manifest = {"schemaVersion": 2, "mediaType": oci.MANIFEST, "config": config, "layers": [layer]}
    entry = blob(oci.MANIFEST, canonical(manifest))
    # A name with neither a dot nor a port would be an account on Docker Hub.
    address = parse_url(url)
    host = (
        address.host_port_subcomponent if "." in (address.host or "") else f"{address.host_subcomponent}:{address.port}"
    )
    layout.add(ref := f"{host}/helm-charts/{chart}@{entry['digest']}", entry)
    return ref
