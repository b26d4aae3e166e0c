"""The public Python API is what the user docs show. A program that follows them keeps working."""

import inspect
import pkgutil

import pytest

# Each name, with the arguments that the docs pass to it.
DOCUMENTED = {
    "clubhaul:Catalog.load": "name priority labels",
    "clubhaul:Catalog.from_blobs": "name priority labels",
    "clubhaul:ClubhaulError": "",
    "clubhaul:Decision.explain": "",
    "clubhaul:Want": "channels version",
    "clubhaul:check_crd_upgrade": "old new",
    "clubhaul:render_bundle": "namespace config",
    "clubhaul:resolve": "installed kube_version apis platforms",
    "clubhaul:satisfies": "grammar",
    "clubhaul.bus.consumer:consume": "durable",
    "clubhaul.bus.permissions:reader_permissions": "",
    "clubhaul.catalog.blobs:scan_blobs": "",
    "clubhaul.catalog.validate:validate": "",
    "clubhaul.events.pivot:PivotFailed": "",
    "clubhaul.release.catalog_checks:check_catalogs": "",
    "clubhaul.release.catalogs:Release": "",
    "clubhaul.resolve:decide": "request snapshots",
}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_documented_name_stays_where_it_is(name):
    found = pkgutil.resolve_name(name)
    assert callable(found)
    if arguments := DOCUMENTED[name].split():
        assert set(arguments) <= set(inspect.signature(found).parameters)
