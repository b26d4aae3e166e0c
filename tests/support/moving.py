"""Move a local stack to the other API, by the steps of the manual."""

from clubhaul.api.names import OLM, OWN, use_api
from clubhaul_dev.layout import SERVICES
from tests.support.chart import rendered
from tests.support.data import ROOT
from tests.support.examples import BLOCK, steps_in
from tests.support.programs import run
from tests.support.waiting import eventually


def move(stack, to, folder):
    text = (ROOT / "docs/guides/olm-v1.md").read_text().partition("## Moving to the other API")[2]
    for command, _ in steps_in([found[3] for found in BLOCK.finditer(text)][(OWN, OLM).index(to)]):
        if command.startswith("helm "):
            _upgrade_the_chart(stack, to)
        else:
            eventually(lambda c=command: run("sh", "-c", c, cwd=folder, env=stack.env, expect=None).returncode == 0)


def _upgrade_the_chart(stack, to):
    """What `helm upgrade --set api=...` does, where the services are processes."""
    for service in SERVICES:
        stack.kill(service)
    for obj in rendered({"api": to.name}):
        if obj["kind"] == "ClusterRole":
            stack.apply(obj)
    (stack.folder / "api").write_text(to.name)
    stack.up()
    use_api(to)
    # A command must find out by itself.
    del stack.env["CLUBHAUL_API"]
