"""The parts of the Helm chart that follow from the code, so that the two cannot drift apart."""

import json
from pathlib import Path
from typing import Any

from clubhaul.api import admission
from clubhaul.api.admission import policies
from clubhaul.api.definitions import definitions
from clubhaul.doctor.cluster import HANDOVER
from clubhaul.documents import dump_yaml, read_documents
from clubhaul_dev.chart.nats_users import nats_permissions
from clubhaul_dev.chart.removal import deletion_policy, kept
from clubhaul_dev.chart.schema import values_schema

_HEADER = "# Written by `make generate`.\n"


def chart_files(chart: Path) -> dict[str, str]:
    """Each generated file's text, by its path in the chart."""
    (values,) = read_documents(chart / "values.yaml")
    documents: dict[str, list[Any]] = {
        "crds": [kept(definitions())],
        "policies": kept([*policies("RELEASE_NAMESPACE"), *deletion_policy("RELEASE_NAMESPACE", "PRIVATE_NAMESPACE")]),
        # This one is not kept, or turning its value off would not remove it.
        "required-account": admission.required_account_objects(),
        "nats-permissions": [nats_permissions()],
    }
    return {f"generated/{name}.yaml": _HEADER + dump_yaml(found) for name, found in documents.items()} | {
        "generated/handover.txt": HANDOVER + "\n",
        "values.schema.json": json.dumps(values_schema(values.value), indent=2) + "\n",
    }
