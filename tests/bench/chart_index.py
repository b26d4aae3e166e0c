"""An index of 20,000 entries: the catalog-watcher, against `helm repo add` and `helm search repo`."""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.bench.catalog_watcher import peak
from tests.support.chart_repository import chart_repository
from tests.support.stack import running_stack

CHARTS, VERSIONS, ROUNDS = 100, 200, 3
# As `helm repo index` writes it, and of the usual size.
ENTRY = """\
  - annotations:
      artifacthub.io/changes: |
        - kind: changed
          description: Bump {name} to v{version}, and follow its new flags in the Deployment
      artifacthub.io/license: Apache-2.0
    apiVersion: v2
    appVersion: v{version}
    created: "2024-05-06T07:08:09.123456789Z"
    dependencies:
    - condition: cache.enabled
      name: cache
      repository: https://charts.example/stable
      version: 4.x.x
    description: A Helm chart for {name}, which keeps lanterns lit on any Kubernetes
      cluster, and tells when one goes out.
    digest: {digest}
    home: https://charts.example/{name}
    icon: https://charts.example/{name}/logo.png
    keywords:
    - light
    - operator
    - {name}
    kubeVersion: '>=1.25.0-0'
    maintainers:
    - email: charts@example.invalid
      name: The maintainers of {name}
    name: {name}
    sources:
    - https://git.example/{name}
    type: application
    urls:
    - https://downloads.example/releases/{name}-{version}/{name}-{version}.tgz
    version: {version}
"""


def index(edition):
    lines = ["apiVersion: v1\nentries:\n"]
    for name in (f"lantern-{edition}-{number}" for number in range(CHARTS)):
        lines.append(f"  {name}:\n")
        for version in (f"{n // 50}.{n // 5 % 10}.{n % 5}" for n in reversed(range(VERSIONS))):
            digest = hashlib.sha256(f"{name}{version}".encode()).hexdigest()
            lines.append(ENTRY.format(name=name, version=version, digest=digest))
    return "".join(lines).encode()


def by_helm(stack, url):
    """Seconds, processor seconds and peak MiB."""
    start, usages = time.monotonic(), []
    with tempfile.TemporaryDirectory() as home:
        for arguments in (("repo", "add", "bench", url), ("search", "repo", "lantern")):
            env = {"HOME": home, "PATH": stack.env["PATH"]}
            process = subprocess.Popen(["helm", *arguments], env=env, stdout=subprocess.DEVNULL)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            assert process.returncode == 0
            usages.append(usage)
    return time.monotonic() - start, sum(sum(usage[:2]) for usage in usages), max(u.ru_maxrss for u in usages) / 1024


def by_watcher(stack, repository):
    process = psutil.Process(stack.pid("catalog-watcher"))
    start, used = time.monotonic(), sum(process.cpu_times()[:2])
    status = repository.publish(stack, "bench").status
    assert (status.packages, status.problems) == (CHARTS, None)
    return time.monotonic() - start, sum(process.cpu_times()[:2]) - used, peak(stack)


def main():
    ours, helms = [], []
    with tempfile.TemporaryDirectory() as folder, running_stack(Path(folder)) as stack, chart_repository() as served:
        for edition in range(ROUNDS):
            # Other names each time, so that nothing of the last snapshot is used again.
            served.files["index.yaml"] = index(edition)
            helms.append(by_helm(stack, served.url))
            ours.append(by_watcher(stack, served))
    print(f"{CHARTS * VERSIONS:,} entries, {len(served.files['index.yaml']) / 2**20:.0f} MiB")
    missed = False
    for place, (name, pick) in enumerate((("seconds", min), ("processor seconds", min), ("peak MiB", max))):
        own, helm = (pick(run[place] for run in runs) for runs in (ours, helms))
        missed |= own > helm
        print(f"{name}: {own:.1f}, Helm {helm:.1f}, ratio {own / helm:.2f} (at most 1){' MISSED' * (own > helm)}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
