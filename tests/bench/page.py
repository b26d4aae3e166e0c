"""Each page with 100,000 events against 1,000, from an export and from NATS. The extensions are the same in both."""

import copy
import http.client
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from clubhaul.audit.anchor import FORMAT, Anchor, Head, seal
from clubhaul.audit.history import Origin
from tests.support.histories import Copy, nats_server, printing, sign
from tests.support.programs import CLUBHAUL, clubhaul

SIZES, MOST, ROUNDS = (1_000, 100_000), 3, 15


def make_history(size):
    """The stored history over and over, a minute to an event, with its decisions in one chain."""
    stored, log, ids, prior, position = Copy.of(), [], {}, {}, 0
    start = stored.origin.time - timedelta(minutes=size)
    rounds, rest = divmod(size, len(stored.log))
    for event in map(copy.deepcopy, stored.find("bundle.failed") * rest + stored.log * rounds):
        data, was = event["data"], event["id"]
        event["time"] = (start + timedelta(minutes=len(log))).isoformat()
        event["causationid"] = ids.get(event["causationid"], "resync")
        data |= {"decision": ids.get(data["decision"])} if "decision" in data else {}
        if "chain" in data:
            data["chain"] = {"history": "bench", "position": (position := position + 1)} | prior
        event["id"] = ids[was] = seal(event)
        prior = {"prior": event["id"], "priorTime": event["time"]} if "chain" in data else prior
        log.append(event)
    anchor = Anchor(FORMAT, (Head("bench", position, prior["prior"]),))
    return sign(Copy(Origin("bench", stored.origin.time, anchor=anchor), log, stored.objects))


def pages_of(history):
    middle = history.log[-len(history.log) // 2]["time"][:19]
    return {
        "today": "/",
        "a past time": f"/?at={middle}",
        "an extension": "/extensions/lantern",
        "a decision": f"/decisions/{history.decisions[len(history.decisions) // 2]['id']}",
        "history": "/history",
        "history, halfway": f"/history?before={len(history.log) // 2}",
        "history, filtered": f"/history?package=lantern&type=pivot&until={middle}",
        "history, no match": "/history?extension=sextant&type=drift",
        "catalog": "/catalog",
    }


def get(url, path):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)
    try:
        connection.request("GET", path + ("&" if "?" in path else "?") + urlsplit(url).query)
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, body
    finally:
        connection.close()
    return body


def seconds_for(url, path):
    start = time.perf_counter()
    get(url, path)
    return time.perf_counter() - start


def serve(exits, folder, export, source):
    options, env = ["--from", export], {}
    if source == "NATS":
        address = exits.enter_context(nats_server(folder / f"nats-{export.stem}"))
        options, env = [], {"CLUBHAUL_NATS_URL": f"nats://{address}", "KUBECONFIG": os.devnull}
        clubhaul("audit", "import", export, env=env)
    start = time.perf_counter()
    url = exits.enter_context(printing(folder, CLUBHAUL, "ui", *options, env=env))(1, seconds=600)[0]
    get(url, "/")
    served = time.perf_counter() - start
    while b"The history is still being" in get(url, "/"):
        time.sleep(1)
    verified = time.perf_counter() - start
    print(f"{source}: {export.stem} events: served after {served:.1f} s, verified after {verified:.1f} s")
    return url


def main():
    worst, pages = 0, []
    with tempfile.TemporaryDirectory() as scratch:
        exports = [Path(scratch, f"{size}.zip") for size in SIZES]
        for size, export in zip(SIZES, exports, strict=True):
            (history := make_history(size)).save(export)
            pages.append(pages_of(history))
        for source in ("export", "NATS"):
            with ExitStack() as exits:
                urls = [serve(exits, Path(scratch), export, source) for export in exports]
                for name in pages[0]:
                    # In turns, so that other work on the machine slows both alike.
                    turns = [[seconds_for(u, p[name]) for u, p in zip(urls, pages, strict=True)] for _ in range(ROUNDS)]
                    few, many = map(statistics.median, zip(*turns, strict=True))
                    worst = max(worst, many / few)
                    print(f"{source}: {name}: {few * 1000:.0f} ms, then {many * 1000:.0f} ms: {many / few:.1f} times")
    print(f"The worst is {worst:.1f} times (at most {MOST}).")
    return worst > MOST


if __name__ == "__main__":
    sys.exit(main())
