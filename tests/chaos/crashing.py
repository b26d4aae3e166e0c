"""Run a real service that kills itself between an effect and what acknowledges it.

`python -m tests.chaos.crashing SERVICE POINT` dies at the first of these points that it reaches:
`publish`, when an event is stored and no status names it; `write`, just after a write to the API server;
`hook`, just after a write to a Job or an inventory; `ack`, when a handler is done and its event is not acknowledged.
"""

import os
import signal
import sys

from nats.aio.msg import Msg
from nats.js import JetStreamContext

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


if __name__ == "__main__":
    service, point = sys.argv[1:]
    if point == "publish":
        die_after(JetStreamContext, "publish", lambda subject, *_, **__: subject.startswith("clubhaul.v1."))
    elif point == "write":
        die_after(Kube, "call", is_write)
    elif point == "hook":
        die_after(Kube, "call", is_step_of_hook)
    else:
        Msg.ack = lambda self: die()
    serve([service_class(service)])
