"""Run a real service that kills itself between an effect and what acknowledges it.

`python -m tests.chaos.crashing SERVICE POINT` dies at the first of these points that it reaches:
`publish`, when an event is stored and no status names it; `write`, just after a write to the API server;
`hook`, just after a write to a Job or an inventory; `ack`, when a handler is done and its event is not acknowledged;
`each`, just after a write that the file `$WRITES` does not list yet, so that restarts meet every step in turn.
"""

import os
import signal
import sys
from pathlib import Path

from nats.aio.msg import Msg
from nats.js import JetStreamContext

from clubhaul.documents import at
from clubhaul.kube import Kube
from clubhaul.runtime.runner import serve
from clubhaul_cli.services import service_class


def die():
    print("killing myself", file=sys.stderr, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def die_after(owner, name, when):
    real = getattr(owner, name)

    async def call(self, *arguments, **options):
        result = await real(self, *arguments, **options)
        if when(*arguments, **options):
            die()
        return result

    setattr(owner, name, call)


def is_write(method, path, *arguments, **options):
    return method != "GET" and "/leases" not in path and not options.get("dryRun")


def is_step_of_hook(method, path, *arguments, **options):
    return (method != "GET" and "/jobs/" in path) or (method == "PATCH" and "-inventory-" in path)


def is_new_write(method, path, body=None, *arguments, **options):
    if not is_write(method, path, **options) or path.endswith(("/events", "reviews")):
        return False
    # A patch of metadata is another step than an apply, or a change of finalizers.
    metadata = at(body, "metadata") or {}
    step = f"{method} {path} {sorted(metadata)} {metadata.get('finalizers', '')}\n"
    with Path(os.environ["WRITES"]).open("a+") as seen:
        seen.seek(0)
        return step not in seen.readlines() and seen.write(step)


if __name__ == "__main__":
    service, point = sys.argv[1:]
    if point == "publish":
        die_after(JetStreamContext, "publish", lambda subject, *_, **__: subject.startswith("clubhaul.v1."))
    elif point == "write":
        die_after(Kube, "call", is_write)
    elif point == "each":
        die_after(Kube, "call", is_new_write)
    elif point == "hook":
        die_after(Kube, "call", is_step_of_hook)
    else:
        Msg.ack = lambda self: die()
    serve([service_class(service)])
