"""Run a stack's applier again and again, while it kills itself at a point of `tests.chaos.crashing`."""

import subprocess

from clubhaul_dev.command_lines import environment_for
from clubhaul_dev.layout import Layout
from clubhaul_dev.programs import find_programs
from tests.chaos.rig import crashing
from tests.support.data import ROOT
from tests.support.waiting import eventually


def crash_until(stack, point, done):
    """Returns how often it was started. The stack's own applier must be stopped."""
    environment = environment_for("applier", Layout(stack.folder, find_programs())) | stack.settings
    environment["WRITES"] = str(stack.scratch() / "writes")
    starts = 0
    while not done():
        applier = subprocess.Popen(crashing("applier", point), env=environment, cwd=ROOT)
        try:
            eventually(lambda: applier.poll() or done(), 180)  # noqa: B023
        finally:
            applier.kill()
            applier.wait()
        starts += 1
    return starts
