"""Helm repositories as catalogs."""

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from tests.support.chart_repository import chart, chart_repository

pytestmark = pytest.mark.xdist_group("objects")


@pytest.fixture
def repository():
    with chart_repository() as served:
        yield served


def test_a_chart_is_installed_and_follows_its_repository(stack, repository):
    repository.add(chart("ferry", "v1.0.0"))
    repository.publish(stack, "ferries")
    stack.extension("ferry")
    stack.wait_ready("ferry", "1.0.0")
    assert stack.get("v1", "ConfigMap", "ferry", "ferry")["data"] == {"value": "hello"}
    repository.add(chart("ferry", "1.1.0", {"values.yaml": "greeting: ahoy\n"}))
    repository.publish(stack, "ferries")
    stack.wait_ready("ferry", "1.1.0")
    assert stack.get("v1", "ConfigMap", "ferry", "ferry")["data"] == {"value": "ahoy"}
    stack.remove(ClusterExtension, "ferry")
    stack.remove(ClusterCatalog, "ferries")
