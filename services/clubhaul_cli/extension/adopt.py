"""What `clubhaul adopt` does for a Helm release and for OLM v1 alike: begin a takeover, wait for it, and report."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from clubhaul.api import ClusterExtension
from clubhaul.api.names import api
from clubhaul.cluster.state import State
from clubhaul.documents import Object
from clubhaul.errors import RejectedError
from clubhaul.kube.wait import wait_for
from clubhaul.takeover.marks import ADOPTING, Source
from clubhaul_cli.connect.cluster import open_kube
from clubhaul_cli.extension.cluster_state import require_state
from clubhaul_cli.extension.waiting import until_ready
from clubhaul_cli.output import Format, note, say_objects, say_result


@dataclass(frozen=True)
class Asked:
    source: Source
    name: str = ""
    # None leaves it to the origin.
    service_account: str | None = None


# Creates the extension or mends the present one, and returns its name and version. With a format, it only prints it.
Begin = Callable[[Asked, State, ClusterExtension | None, Format | None], tuple[str, str]]
_UNTOUCHED = {"Helm": "`helm list` still shows the release", "OLM v1": "the ClusterExtension is not being deleted yet"}


def adopt(asked: Asked, begin: Begin, seconds: float | None, output: Format) -> int:
    """Without `seconds`, nothing is written."""
    source, state = asked.source, require_state("let an admin take it over")
    present = next((e for e in state.extensions.values() if Source.of(e.metadata.annotations) == source), None)
    try:
        if present and (running := present.status.running):
            name, version = present.name, running.target.version
            if seconds is None:
                note(f"The {source} has already been handed to the extension {name}.")
                say_objects([], output)
        else:
            name, version = begin(asked, state, present, output if seconds is None else None)
        if seconds is not None:
            _wait(source, name, version, seconds)
            result: Object = {"adopted": {source.key: name}, "problems": {}}
            say_result(output, result, f"{source.key} is now the extension {name}.")
    except RejectedError as error:
        note(f"The {source} {'cannot be' if seconds is None else 'is not'} taken over. {error}")
        if output is Format.json:
            say_result(output, {"adopted": {}, "problems": {source.key: str(error)}}, "")
        return 1
    return 0


def _wait(source: Source, name: str, version: str, seconds: float) -> None:
    async def is_complete() -> bool:
        async with open_kube() as kube:

            async def is_unmarked() -> bool:
                extension = await kube.read(ClusterExtension, name)
                return bool(extension and ADOPTING not in extension.metadata.annotations)

            return await wait_for(is_unmarked, seconds=seconds)

    if (step := until_ready(name, version, seconds)).state != "done":
        raise RejectedError(
            f"{step.message_for(name)}\nThe applier keeps trying. If {_UNTOUCHED[source.origin]}, "
            f"`kubectl delete {api().for_kubectl('extension')} {name}` backs out."
        )
    if not asyncio.run(is_complete()):
        raise RejectedError(f"{name} is ready, and the takeover is not yet on record. Run `clubhaul doctor`.")
