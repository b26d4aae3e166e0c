"""From creating the ClusterExtension of a real chart to Ready, against `helm install --wait` of the same."""

import json
import statistics
import sys
import time

from clubhaul.api import ClusterExtension
from clubhaul.kube import Ref
from tests.support.chart_repository import chart_repository
from tests.support.real_charts import ABSENT, Chart, Trail, chart_stack, helm

TARGET = 1.2
ROUNDS = 3
CHARTS = ("cert-manager", "ingress-nginx", "argo-cd", "cloudnative-pg", "traefik")


def by_helm(stack, chart, repository):
    source = (chart.package, "--repo", repository.url, "--version", chart.version("new"), "--values", chart.values)
    helm(stack, "install", chart.name, *source, "--namespace", chart.name, "--wait")


def by_clubhaul(stack, chart, repository):
    source = {"sourceType": "Catalog", "catalog": {"packageName": chart.package, "version": chart.version("new")}}
    config = {"configType": "Inline", "inline": json.loads(chart.values.read_text())}
    spec = {"namespace": chart.name, "source": source, "config": config}
    extension = Ref.to(ClusterExtension, chart.name).stub() | {"spec": spec}
    stack.kubectl("apply", "--server-side", "-f-", input=json.dumps(extension))
    stack.kubectl("wait", "--for=condition=Ready", "--timeout=300s", f"clusterextension/{chart.name}")


def timed(install, stack, chart, repository):
    """Each round downloads the chart anew, onto a cluster that has nothing of it."""
    trail = Trail(stack)
    stack.apply(Ref("v1", "Namespace", chart.name).stub())
    started = time.perf_counter()
    install(stack, chart, repository)
    seconds = time.perf_counter() - started
    trail.wipe(chart.name)
    return seconds


def main():
    charts, medians = list(map(Chart, sys.argv[1:] or CHARTS)), []
    if not all(chart.values.exists() for chart in charts):
        print(ABSENT)
        return 0
    with chart_stack() as stack, chart_repository() as repository:
        for chart in charts:
            chart.offer(repository)
        repository.publish(stack, "charts")
        for chart in charts:
            rounds = [[timed(by, stack, chart, repository) for by in (by_helm, by_clubhaul)] for _ in range(ROUNDS)]
            theirs, ours = map(statistics.median, zip(*rounds, strict=True))
            medians.append((theirs, ours))
            print(
                f"install the chart {chart.name}: {ours:.2f} s, Helm {theirs:.2f} s, {ours / theirs:.2f} times",
                flush=True,
            )
    theirs, ours = map(sum, zip(*medians, strict=True))
    print(f"install all of them: {ours:.2f} s, Helm {theirs:.2f} s, {ours / theirs:.2f} times (at most {TARGET})")
    return int(ours / theirs > TARGET)


if __name__ == "__main__":
    sys.exit(main())
