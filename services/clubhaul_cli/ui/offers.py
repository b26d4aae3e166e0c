"""The command that installs what a package's page shows. It is offered only if it would install just that."""

from typing import NamedTuple

from clubhaul.cluster.state import State
from clubhaul.install.manifests import as_extension
from clubhaul.install.spec import SpecRequest
from clubhaul.resolve import Choice, decide, parse_want


class Offer(NamedTuple):
    # The argument of `clubhaul install`, or nothing if it would not install the bundle that is shown.
    want: str = ""
    # What the resolver would choose, or else why that is not known.
    choice: Choice | None = None
    unknown: str = ""
    # An extension has the package's name already.
    taken: bool = False


def offer_of(
    catalog: str, package: str, channel: str, version: str, bundle: tuple[str, str], state: State | str
) -> Offer:
    """`bundle` has the name and the version of the one shown. `state` may be why the cluster cannot be read."""
    place = "/".join(filter(None, (catalog, package, channel)))
    if isinstance(state, str):
        return Offer(f"{place}@{bundle[1]}", unknown=state)
    if package in state.extensions:
        return Offer(taken=True)
    want = f"{place}@{version}" if version else place
    asked = SpecRequest(catalog, parse_want(want)).in_named_catalog(state.request, state.snapshots)
    choice = decide(state.supposing(as_extension(asked.manifest())), state.snapshots).choice(asked.name)
    chosen = choice and choice.action == "install" and choice.bundle and (choice.catalog, choice.bundle.name)
    return Offer(want if chosen == (catalog, bundle[0]) else "", choice)
