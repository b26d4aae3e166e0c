"""Small catalogs for tests of the resolver, written in a line for each package."""

from clubhaul import Catalog
from clubhaul.catalog.snapshot import FORMAT, Snapshot
from clubhaul.digests import canonical, digest


def prop(kind, /, **value):
    return {"type": kind, "value": value}


def gvk(kind, version="v1"):
    return {"group": "example.com", "version": version, "kind": kind}


def needs(package, versions=">=0.0.0"):
    return prop("olm.package.required", packageName=package, versionRange=versions)


def conflicts(package, versions=">=0.0.0"):
    return prop("clubhaul.conflicts", packageName=package, versionRange=versions)


def provides(kind, version="v1"):
    return prop("olm.gvk", **gvk(kind, version))


def needs_api(kind, version="v1"):
    return prop("olm.gvk.required", **gvk(kind, version))


def metadata(*modes, **fields):
    return prop("olm.csv.metadata", installModes=[{"type": mode, "supported": True} for mode in modes], **fields)


def package(name, versions, *, edges=None, channels=None, deprecated=(), registry="registry.example"):
    """`versions` is a list, or has each one's properties. Each replaces the one before, unless it is in `edges`."""
    versions = versions if isinstance(versions, dict) else dict.fromkeys(versions, ())
    channels = channels or {"stable": list(versions)}

    def entry(version, before):
        edge = (edges or {}).get(version, {"replaces": f"{name}.v{before}"} if before else {})
        return {"name": f"{name}.v{version}", **edge}

    blobs = [{"schema": "olm.package", "name": name, "defaultChannel": next(iter(channels))}]
    for channel, listed in channels.items():
        entries = list(map(entry, listed, [None, *listed]))
        blobs.append({"schema": "olm.channel", "package": name, "name": channel, "entries": entries})
    for version, properties in versions.items():
        own = prop("olm.package", packageName=name, version=version)
        bundle = {"name": f"{name}.v{version}", "image": f"{registry}/{name}:{version.replace('+', '-')}"}
        blobs.append({"schema": "olm.bundle", "package": name, **bundle, "properties": [own, *properties]})
    if deprecated:
        references = [{"schema": "olm.bundle", "name": f"{name}.v{version}"} for version in deprecated]
        entries = [{"reference": reference, "message": "Do not use it."} for reference in references]
        blobs.append({"schema": "olm.deprecations", "package": name, "entries": entries})
    return blobs


def catalog(*packages, **options):
    return Catalog.from_blobs([blob for blobs in packages for blob in blobs], **options)


def take_snapshot(packages):
    """Return the manifest and the indexes that it names."""
    indexes = {name: canonical(package) for name, package in packages.items()}
    digests = {name: digest(index) for name, index in indexes.items()}
    return Snapshot(FORMAT, digests), {digests[name]: index for name, index in indexes.items()}
