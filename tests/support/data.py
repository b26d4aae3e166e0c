"""Real catalogs and bundles, where the reference folder stands beside the checkout."""

import functools
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CHECK = ROOT.parent / "shared/acceptance/check.py"


@functools.cache
def real_data():
    if not CHECK.exists():
        pytest.skip(f"the real operator data is absent: no {CHECK}")
    return Path(subprocess.check_output([sys.executable, "-B", CHECK, "data"], text=True).strip())
