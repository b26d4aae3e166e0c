"""Turn the cluster's resources into a request, and a choice back into a target."""

from collections.abc import Iterable

import msgspec

from clubhaul.api import ClusterExtension
from clubhaul.api.resolution import Target
from clubhaul.api.source import Source
from clubhaul.catalog import Bundle
from clubhaul.digests import fit_name
from clubhaul.resolve import RULES, CatalogRef, Choice, Facts, Installed, Request, Want


def request_for(extension: ClusterExtension, catalogs: Iterable[CatalogRef], facts: Facts) -> Request:
    wanted = extension.spec.source.catalog
    assert wanted is not None
    want = Want(
        wanted.package_name,
        tuple(wanted.channels or ()),
        wanted.version,
        selector=wanted.selector.to_object() if wanted.selector else None,
        self_certified=wanted.upgrade_constraint_policy == "SelfCertified",
        name=extension.name,
    )
    status = extension.status
    running = status.pivot or status.install
    installed = []
    if running:
        bundle = msgspec.convert(running.target.facts, Bundle)
        installed.append(Installed(extension.name, bundle, running.target.catalog or "", in_flight=bool(status.pivot)))
    return Request(RULES, (want,), tuple(catalogs), tuple(installed), facts)


def target_of(choice: Choice) -> Target | None:
    if (bundle := choice.bundle) is None:
        return None
    stem = "".join(c if c.isascii() and c.isalnum() else "-" for c in f"{bundle.package}-{bundle.version}".lower())
    return Target(
        name=bundle.name,
        version=bundle.version,
        package=bundle.package,
        catalog=choice.catalog or None,
        bundle=fit_name(stem, [bundle.name, bundle.image]),
        source=Source.of_image(bundle.image),
        facts=msgspec.json.decode(msgspec.json.encode(bundle)),
    )
