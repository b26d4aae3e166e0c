import pytest

from clubhaul.errors import ClubhaulError
from clubhaul_dev.programs import nats_of_suite


def newer_nats():
    """The current NATS, for a test that the system's own 2.9 cannot serve."""
    try:
        return nats_of_suite("sid")
    except ClubhaulError as error:
        pytest.skip(str(error))
