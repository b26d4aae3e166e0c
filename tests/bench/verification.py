"""What verifying its signature adds to a first install, for the signatures of both cosign versions."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.kube import Ref
from clubhaul_dev import sample
from tests.support.signing import Key, policy
from tests.support.stack import running_stack

TARGET = 1.2
ROUNDS = 7


def first_install(stack, name):
    """Each package is new to the services, so nothing of it is remembered."""
    stack.apply(Ref("v1", "Namespace", name).stub())
    started = time.perf_counter()
    stack.extension(name, namespace=name)
    stack.kubectl("wait", "--for=condition=Ready", "--timeout=300s", f"clusterextension/{name}")
    seconds = time.perf_counter() - started
    trust = stack.read(Bundle, stack.read(ClusterExtension, name).status.install.target.bundle).status.trust
    assert bool(trust and trust.signers) == name.startswith("v")
    return seconds


def main():
    kinds = {"plain": 0, "v2": 2, "v3": 3}
    with tempfile.TemporaryDirectory() as folder, running_stack(Path(folder, "stack")) as stack:
        key, mirror = Key(Path(folder)), stack.env["CLUBHAUL_REGISTRY_MIRRORS"].split("=")
        names = {kind: [f"{kind}-{number}" for number in range(ROUNDS + 1)] for kind in kinds}
        stack.publish(
            "all", [blob for each in names.values() for name in each for blob in stack.push_sample(name, "1.0.0")]
        )
        signed = []
        for kind in ("v2", "v3"):
            images = [sample.bundle_image(name, "1.0.0") for name in names[kind]]
            key.sign(kinds[kind], *(image.replace(*mirror) for image in images))
            signed += [image.rpartition(":")[0] for image in images]
        stack.apply(policy("signed", "Verify", *signed, publicKeys=[key.public]))
        # The first round warms the services up.
        _, *rounds = [[first_install(stack, names[kind][number]) for kind in kinds] for number in range(ROUNDS + 1)]
    plain, *verified = map(statistics.median, zip(*rounds, strict=True))
    for major, seconds in zip((2, 3), verified, strict=True):
        print(
            f"install signed by cosign {major}: {seconds:.2f} s, unverified {plain:.2f} s, "
            f"{seconds / plain:.2f} times (at most {TARGET})"
        )
    return int(max(verified) / plain > TARGET)


if __name__ == "__main__":
    sys.exit(main())
