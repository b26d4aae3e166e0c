"""The chart's alerts, and their runbooks in the manual."""

import re

import yaml

from tests.support.data import ROOT

RULES = ROOT / "deploy/helm/files/alerts.yaml"
ALERTS = [rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
ALERTED = set(re.findall(r"clubhaul_\w+", RULES.read_text()))
# The resolver reports the other metrics that alerts name.
OF_THE_FORWARDER = {"clubhaul_sink_backlog", "clubhaul_archiving_failed"}
_SECTIONS = re.findall(
    r"^### (Clubhaul\w+)\n(.*?)(?=^##)", (ROOT / "docs/guides/operating.md").read_text(), re.M | re.S
)
# By alert, the commands of its runbook.
RUNBOOKS = {alert: re.findall(r"^\$ (.*)", text, re.M) for alert, text in _SECTIONS}
