"""A real Prometheus with the chart's alert rules."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from clubhaul_cli.conda import conda_programs
from clubhaul_dev.layout import free_port
from tests.support.alerts import RULES


def prometheus_program():
    """Debian's cannot discover pods."""
    return conda_programs("prometheus-server", "prometheus") / "prometheus"


@contextmanager
def prometheus(folder, **scrape):
    """Yields a function that gives the labels of a query's results."""
    folder.mkdir()
    config = {
        "global": {"scrape_interval": "3s", "evaluation_interval": "3s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "clubhaul"} | scrape],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port(set())}"
    flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]

    def query(expression):
        url = f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
        with suppress(OSError), urllib.request.urlopen(url) as answer:
            return [result["metric"] for result in json.load(answer)["data"]["result"]]
        return []

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([prometheus_program(), *flags], cwd=folder, stderr=log) as process,
    ):
        try:
            yield query
        finally:
            process.kill()
