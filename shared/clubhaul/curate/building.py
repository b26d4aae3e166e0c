"""Put the bundles of one package into channels."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from clubhaul.catalog import Entry
from clubhaul.curate.bundle_blob import Described
from clubhaul.curate.channels import heads
from clubhaul.documents import Object


def build_package(bundles: Sequence[Described]) -> tuple[list[Object], list[str]]:
    """Return the package's blobs, and a sentence for each edge that its bundles did not declare."""
    ordered = sorted(bundles, key=lambda bundle: (bundle.order, bundle.entry.name))
    newest = ordered[-1]
    names = sorted({channel for bundle in ordered for channel in bundle.channels})
    default = next((b.default_channel for b in reversed(ordered) if b.default_channel in names), newest.channels[0])
    blobs = [{"schema": "olm.package", "name": newest.package, "defaultChannel": default, **newest.front}]
    notes = []
    for name in names:
        channel = {bundle.entry.name: bundle.entry for bundle in ordered if name in bundle.channels}
        for entry in list(_links(channel)):
            channel[entry.name] = entry
            notes.append(f"In the channel {name}, {entry.name} replaces {entry.replaces}, by version order.")
        entries = msgspec.to_builtins(list(channel.values()))
        blobs.append({"schema": "olm.channel", "package": newest.package, "name": name, "entries": entries})
    return [*blobs, *(bundle.blob for bundle in ordered)], notes


def _links(channel: dict[str, Entry]) -> Iterator[Entry]:
    """Where a bundle would be a second head, the next one replaces it, unless that one replaces something else."""
    tops = heads(channel, channel.keys())
    for older, newer in pairwise(channel.values()):
        if older.name in tops and not newer.replaces:
            yield replace(newer, replaces=older.name)
