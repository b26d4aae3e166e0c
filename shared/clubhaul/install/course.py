"""Play the resolver's decisions one after another, until nothing moves."""

from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from clubhaul.resolve import Choice, Decision, Installed, Request, Snapshots, Want, decide

# A guard against a catalog whose edges go round.
_MOST_HOPS = 1000


@dataclass(frozen=True)
class Course:
    # By extension, in order.
    hops: dict[str, list[Choice]]
    # The last decision, and the request that it answers.
    decision: Decision
    request: Request


def unheld(request: Request, **changes: bool | None) -> Request:
    """As if every step were approved, and nothing were paused."""
    return replace(request, wants=tuple(replace(w, approved=None, paused=False, **changes) for w in request.wants))


def course_of(request: Request, snapshots: Snapshots) -> Course:
    hops: dict[str, list[Choice]] = defaultdict(list)
    for _ in range(_MOST_HOPS):
        decision, installed = decide(request, snapshots), {item.name: item for item in request.installed}
        wants, moved = {want.key: want for want in request.wants}, False
        for choice in decision.choices:
            running = installed.get(choice.name)
            if choice.action == "refuse" or choice.missing or not choice.bundle:
                continue
            if not running or (choice.action != "keep" and running.bundle != choice.bundle):
                hops[choice.name].append(choice)
                installed[choice.name], moved = Installed(choice.name, choice.bundle, choice.catalog), True
            if choice.wanted_by and choice.name not in wants:
                parent = next((wants[name] for name in choice.wanted_by if name in wants), Want(""))
                wants[choice.name] = Want(
                    choice.package, (choice.channel,), name=choice.name, namespace=parent.namespace
                )
        if not moved:
            break
        request = replace(request, wants=tuple(wants.values()), installed=tuple(installed.values()))
    return Course(dict(hops), decision, request)
