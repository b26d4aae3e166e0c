"""The alert rules, evaluated by Prometheus's own tool.

A new alert needs its rule, a section `### NAME` with a command in docs/guides/operating.md, and a row in CASES.
"""

import pytest
import yaml

from clubhaul_dev.layout import SERVICES
from clubhaul_dev.programs import debian_program
from tests.support.alerts import ALERTS, RULES, RUNBOOKS
from tests.support.programs import run

# One value a minute, judged at the 180th unless the alert is in LATER.
LATER = {"ClubhaulExtensionBehind": 20200}
# By alert: a series, values for which it fires, and values that come close and for which it does not.
CASES = {
    "ClubhaulPivotStuck": ('pivot_stuck{extension="a"}', "0x160 1x19", "0x170 1x9"),
    "ClubhaulExtensionUnhealthy": ('extension_unhealthy{extension="a"}', "0x160 1x19", "0x170 1x9"),
    "ClubhaulOperandsNotReady": ('operands_not_ready{extension="a"}', "0x170 2x9", "0x177 2x2"),
    "ClubhaulExtensionDeprecated": ('extension_deprecated{extension="a"}', "0x110 1x69", "0x130 1x49"),
    "ClubhaulExtensionUnsupported": ('extension_unsupported{extension="a"}', "0x110 1x69", "0x130 1x49"),
    "ClubhaulExtensionBehind": ('extension_behind{extension="a"}', "0x30 1x20169", "0x50 1x20149"),
    "ClubhaulCatalogStale": ('catalog_stale{catalog="a"}', "0x140 1x39", "0x160 1x19"),
    "ClubhaulConsumerLag": ('consumer_lag{consumer="a"}', "0x165 1x14", "0x174 1x5"),
    "ClubhaulDeadLetters": ("dead_letters", "0x160 1x19", "0x100 3x79"),
    "ClubhaulServiceInactive": ('active{component="applier"}', "1x170 0x9", "1x177 0x2"),
    "ClubhaulServiceNotReady": ('ready{component="applier"}', "1x170 0x9", "1x177 0x2"),
    "ClubhaulStorageFilling": ('storage_days_left{store="events"}', "40x160 29x19", "31x180"),
    "ClubhaulForwarderStalled": ('sink_backlog{sink="a"}', "0x140 2x39", "0x160 2x19"),
    "ClubhaulHistoryUnsigned": ("history_signing_failed", "0x160 1x19", "0x170 1x9"),
}


def check(tmp_path, series, *firing, minutes=180):
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
    expression = 'count by (alertname) (ALERTS{alertstate="firing"})'
    test = {
        "interval": "1m",
        "input_series": [{"series": f"clubhaul_{name}", "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": expression, "eval_time": f"{minutes}m", "exp_samples": samples}],
    }
    # Evaluating two weeks minute by minute is slow.
    tests = {"rule_files": [str(RULES)], "evaluation_interval": "1m" if minutes <= 180 else "10m", "tests": [test]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    run(debian_program("prometheus", "usr/bin/promtool"), "test", "rules", tmp_path / "tests.yaml")


def test_each_alert_has_a_runbook_and_a_case():
    assert {alert for alert, commands in RUNBOOKS.items() if commands} == set(ALERTS) == set(CASES)


@pytest.mark.parametrize("alert", CASES)
def test_an_alert_fires_alone_and_on_lasting_trouble_only(tmp_path, alert):
    series, firing, quiet = CASES[alert]
    minutes = LATER.get(alert, 180)
    well = {f'active{{component="{name}"}}': f"1x{minutes}" for name in SERVICES}
    check(tmp_path, well | {series: firing}, alert, minutes=minutes)
    check(tmp_path, well | {series: quiet}, minutes=minutes)


def test_silence_is_an_alert(tmp_path):
    check(tmp_path, {}, "ClubhaulServiceInactive")
