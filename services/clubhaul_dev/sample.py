"""Lantern, a sample operator. Each release replaces the one before, and 1.2.0 is broken on purpose."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from clubhaul.api.names import api
from clubhaul.documents import Object, dump_yaml
from clubhaul.errors import InputError

PACKAGE = "lantern"
VERSIONS = ("1.0.0", "1.1.0", "1.2.0", "1.2.1")
BROKEN = "1.2.0"
CATALOG_IMAGE = "registry.example/sample/catalog:latest"
_MODES = ("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces")
_METADATA = {
    "displayName": "Lantern",
    "description": "Keeps Lanterns lit.",
    "keywords": ["light", "sample"],
    "installModes": [{"type": mode, "supported": True} for mode in _MODES],
}


def write_sample(folder: Path) -> None:
    """Write `bundles/VERSION`, the catalog as of each release in `catalogs/VERSION`, and `install.yaml`."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder.")
    for place, version in enumerate(VERSIONS, 1):
        write_bundle(folder / "bundles" / version, PACKAGE, version, broken=version == BROKEN)
        blobs = catalog_blobs(PACKAGE, VERSIONS[:place], broken=[BROKEN])
        for blob in blobs[2:]:
            blob["properties"].append({"type": "olm.csv.metadata", "value": _METADATA})
        _write(folder / "catalogs" / version / PACKAGE / "catalog.yaml", dump_yaml(blobs))
    _write(
        folder / "install.yaml",
        _fill("install.yaml", package=PACKAGE, api_version=api().api_version, prefix=api().kind_prefix),
    )


def bundle_image(package: str, version: str) -> str:
    return f"registry.example/sample/{package}-bundle:{version}"


def controller_image(package: str, version: str, *, broken: bool = False) -> str:
    return f"registry.example/sample/{package}:{'broken' if broken else version}"


def write_bundle(folder: Path, package: str, version: str, *, broken: bool = False) -> None:
    values = {"package": package, "version": version, "image": controller_image(package, version, broken=broken)}
    _write(folder / "manifests" / f"{package}.clusterserviceversion.yaml", _fill("csv.yaml", **values))
    _write(folder / "manifests/lanterns.crd.yaml", _fill("crd.yaml", **values))
    keys = {
        "mediatype": "registry+v1",
        "manifests": "manifests/",
        "metadata": "metadata/",
        "package": package,
        "channels": "stable",
        "channel.default": "stable",
    }
    annotations = {f"operators.operatorframework.io.bundle.{key}.v1": value for key, value in keys.items()}
    _write(folder / "metadata/annotations.yaml", dump_yaml([{"annotations": annotations}]))


def catalog_blobs(package: str, versions: Sequence[str], *, broken: Sequence[str] = ()) -> list[Object]:
    names = [f"{package}.v{version}" for version in versions]
    entries = [{"name": name} | ({"replaces": names[place - 1]} if place else {}) for place, name in enumerate(names)]
    bundles = [
        {
            "schema": "olm.bundle",
            "package": package,
            "name": name,
            "image": bundle_image(package, version),
            "properties": [
                {"type": "olm.package", "value": {"packageName": package, "version": version}},
                {"type": "olm.gvk", "value": {"group": f"{package}.example.com", "version": "v1", "kind": "Lantern"}},
            ],
            "relatedImages": [
                {"name": "controller", "image": controller_image(package, version, broken=version in broken)}
            ],
        }
        for name, version in zip(names, versions, strict=True)
    ]
    return [
        {"schema": "olm.package", "name": package, "defaultChannel": "stable"},
        {"schema": "olm.channel", "package": package, "name": "stable", "entries": entries},
        *bundles,
    ]


def _fill(name: str, **values: str) -> str:
    return Template((files("clubhaul_dev") / "templates" / name).read_text()).substitute(values)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
