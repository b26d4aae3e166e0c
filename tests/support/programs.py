"""Run the command line as a user does."""

import os
import subprocess
import sys
from pathlib import Path

CLUBHAUL = Path(sys.executable).with_name("clubhaul")


def run(*command, env=None, expect=0, **options):
    """Run a program and check its exit code; `expect=None` takes any."""
    done = subprocess.run(
        [*map(str, command)], env=os.environ | (env or {}), capture_output=True, text=True, check=False, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert expect in (None, done.returncode), f"{command} exited {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def clubhaul(*arguments, **options):
    return run(CLUBHAUL, *arguments, **options)
