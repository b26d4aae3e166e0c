"""How far an upload of 200 MB, and its download, raise the unpacker's resident memory. The target is under 50 MiB."""

import base64
import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.support.sources import CHART, config_map, write
from tests.support.stack import running_stack

SIZE = 200_000_000
TARGET_MIB = 50


def manifests(count):
    """Random text, so that compression cannot make the job small."""
    noise = random.Random(count)
    return [
        config_map(f"m{n}", base64.b64encode(noise.randbytes(SIZE // count * 3 // 4)).decode()) for n in range(count)
    ]


SHAPES = {
    "400 manifest files": lambda: {f"manifests/{n}.yaml": text for n, text in enumerate(manifests(400))},
    "one manifest file": lambda: {"manifests/all.yaml": "---\n".join(manifests(500))},
    "a chart with one large file": lambda: CHART | {"files/blob": random.Random(0).randbytes(SIZE)},
}


def round_trip(stack, folder):
    bundle = json.loads(stack.clubhaul("run", "large", folder, "--no-wait", "-o", "json").stdout)["bundle"]
    stack.clubhaul("bundle", "content", bundle, "--out", folder.with_suffix(".back"))


def main():
    with tempfile.TemporaryDirectory() as scratch, running_stack(Path(scratch, "stack")) as stack:
        # Nothing should install 200 MB of ConfigMaps.
        stack.kill("applier")
        unpacker = psutil.Process(stack.pid("unpacker"))
        idle = peak = unpacker.memory_info().rss
        print(f"The idle unpacker holds {idle / 2**20:.0f} MiB.")
        for shape, files in SHAPES.items():
            with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(1) as pool:
                done = pool.submit(round_trip, stack, write(Path(work, "bundle"), files()))
                while not done.done():
                    peak = max(peak, unpacker.memory_info().rss)
                    time.sleep(0.005)
                done.result()
            print(f"After {shape}: the peak so far is {(peak - idle) / 2**20:.0f} MiB above that.", flush=True)
    return int(peak - idle >= TARGET_MIB * 2**20)


if __name__ == "__main__":
    sys.exit(main())
