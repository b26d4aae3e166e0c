"""What every service runs on: settings, logs and traces, a work queue, and one mapping from outcomes to retries."""

from clubhaul.runtime.outcome import Done, Failed, Outcome, Wait
from clubhaul.runtime.service import Context, Service
from clubhaul.runtime.settings import Settings
from clubhaul.runtime.telemetry import caused_by, spec_change

__all__ = ["Context", "Done", "Failed", "Outcome", "Service", "Settings", "Wait", "caused_by", "spec_change"]
