"""Record what this release promises to keep working: an export that must replay and its event schemas.

It also writes the example events in `contracts/`, which come from the same run.
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from clubhaul.api.model import Cause
from clubhaul.bus.connection import compose
from clubhaul.digests import digest_of
from clubhaul.events import Fact
from clubhaul.events.cluster import ClusterRestored, RestoredExtension
from clubhaul.events.pivot import AdoptionCompleted, AdoptionStarted
from clubhaul_dev.contracts import event_schema
from tests.support.data import ROOT
from tests.support.stack import running_stack
from tests.support.voyage import meet_every_event, sail


def written_out(decision):
    """The run has no OLM v0 to take over from, and no restore."""
    about = {"uid": decision["data"]["uid"], "subscription": "lantern/lantern", "csv": "lantern.v1.0.0"}
    facts = (
        AdoptionStarted(version="1.0.0", decision=decision["id"], **about),
        AdoptionCompleted(version="1.0.0", **about),
    )
    restored = ClusterRestored(decisions=6, extensions=[RestoredExtension(name="lantern", uid=about["uid"])])
    named = [*((fact, "lantern") for fact in facts), (restored, "cluster")]
    return [compose(fact, name, Cause(id=decision["id"]), digest_of(fact.TOPIC)).to_object() for fact, name in named]


def main():
    with tempfile.TemporaryDirectory() as scratch, running_stack(Path(scratch)) as stack:
        sail(stack)
        record(stack)


def record(stack):
    folder = ROOT / "tests/releases" / version("clubhaul")
    folder.mkdir(parents=True, exist_ok=True)
    meet_every_event(stack)
    stack.clubhaul("audit", "export", "--force", folder / "history.zip")
    events = [event.to_object() for event in stack.events()]
    events += written_out(next(event for event in events if event["subject"] == "lantern"))
    schemas = {name: event_schema(kind) for name, kind in sorted(Fact.KINDS.items())}
    (folder / "schemas.json").write_text(json.dumps(schemas, indent=1) + "\n")

    examples = ROOT / "contracts/examples"
    examples.mkdir(exist_ok=True)
    for name, kind in Fact.KINDS.items():
        found = [event for event in events if event["type"] == name]
        example = ([event for event in found if event["subject"] == "lantern"] or found)[-1]
        (examples / f"{kind.TOPIC}.v1.json").write_text(json.dumps(example, indent=2) + "\n")
    print(f"Wrote {folder.relative_to(ROOT)} and {examples.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()
