"""The alert rules, evaluated by Prometheus's own tool."""

import yaml

from clubhaul_cli.dev.programs import debian_program
from tests.support.chart import CHART
from tests.support.programs import run

RULES = CHART / "files/alerts.yaml"
SERVICES = ("catalog-watcher", "resolver", "unpacker", "applier")


def firing(at, series, alerts):
    expression = 'count by (alertname) (ALERTS{alertstate="firing"})'
    samples = [{"labels": f'{{alertname="Clubhaul{name}"}}', "value": 1} for name in alerts]
    return {
        "interval": "1m",
        "input_series": [{"series": f"clubhaul_{name}", "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": expression, "eval_time": at, "exp_samples": samples}],
    }


def test_alerts_fire_on_lasting_trouble_only(tmp_path):
    active = {f'active{{component="{name}"}}': "1x40" for name in SERVICES}
    gauges = ['pivot_stuck{extension="a"}', 'catalog_stale{catalog="a"}', 'consumer_lag{consumer="a"}']
    tests = [
        firing("40m", active | dict.fromkeys(gauges, "0x34 1x5") | {"dead_letters": "3x40"}, []),
        firing(
            "40m",
            active | dict.fromkeys(gauges, "1x40") | {"dead_letters": "0x20 1x19", next(iter(active)): "0x40"},
            ["PivotStuck", "CatalogStale", "ConsumerLag", "DeadLetters", "ServiceInactive"],
        ),
        firing("10m", {}, ["ServiceInactive"]),
    ]
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": tests}))
    run(debian_program("prometheus", "usr/bin/promtool"), "test", "rules", tmp_path / "tests.yaml")
