"""What ExtensionPolicies put into a request. Ages are worked out here, so that a decision needs no clock."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy, duration, selecting, with_dependents
from clubhaul.catalog import Bundle as Candidate
from clubhaul.resolve import Choice, Installed, Request, Snapshots, Want
from clubhaul.resolve.candidates import selected
from clubhaul.resolve.change_control import names
from clubhaul.resolve.options import World


@dataclass(frozen=True)
class Policies:
    policies: Collection[ExtensionPolicy]
    first_seen: Callable[[Candidate], datetime | None]
    now: datetime

    def onto(
        self,
        request: Request,
        snapshots: Snapshots,
        extensions: Mapping[str, ClusterExtension],
        bundles: Mapping[str, Bundle],
    ) -> Request:
        world, running = World(request, snapshots), {item.name: item for item in request.installed}
        wants = []
        for want in request.wants:
            extension = extensions[want.key]
            specs = [policy.spec for policy in selecting(self.policies, with_dependents(extension, extensions))]
            if want.approved is None and (steps := {spec.automatic_up_to or "" for spec in specs} - {""}):
                step = "Patch" if "Patch" in steps else "Minor"
                want = replace(want, automatic_up_to=step, approved=extension.spec.approval.approved or "")
            if ages := [duration(spec.minimum_age) for spec in specs if spec.minimum_age]:
                seen = [(b, self.first_seen(b)) for _, found in selected(want, world) for b in found.bundles.values()]
                seen += [(b, bundles[b.name].metadata.creation_timestamp) for b in want.bundles or ()]
                want = replace(want, young=self._young(want, running.get(want.key), seen, max(ages)))
            wants.append(want)
        return replace(request, wants=tuple(wants))

    def _young(
        self, want: Want, running: Installed | None, seen: list[tuple[Candidate, datetime | None]], age: timedelta
    ) -> dict[str, str]:
        """What runs, what it replaced, what a rollback leads to and the way to an urgent fix have no age."""
        urgent = next((bundle for bundle, _ in seen if want.urgent and names(want.urgent, bundle)), None)
        exempt = [*filter(None, [urgent, *((running.bundle, running.previous) if running else ())])]
        young: dict[str, str] = {}
        for bundle, since in seen:
            passed = any(
                bundle.name == other.name or (want.bundles is None and bundle.order <= other.order) for other in exempt
            )
            until = (since or self.now) + age
            if until > self.now and not passed and not (want.rollback and names(want.rollback.to, bundle)):
                young[bundle.name] = max(f"{until:%Y-%m-%dT%H:%M:%SZ}", young.get(bundle.name, ""))
        return young


def next_of_age(request: Request) -> datetime | None:
    """When the request next changes by itself."""
    times = [until for want in request.wants for until in want.young.values()]
    return datetime.fromisoformat(min(times)) if times else None


def opens_at(choice: Choice) -> datetime | None:
    times = [cause.detail for loss in choice.lost for cause in loss.causes if cause.kind == "young"]
    return datetime.fromisoformat(min(times)) if times else None
