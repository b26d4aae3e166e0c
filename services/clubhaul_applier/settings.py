"""The applier's own settings."""

from pydantic import NonNegativeFloat
from pydantic_settings import BaseSettings, SettingsConfigDict


class ApplierSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    require_service_account: bool = False
    """Install nothing for an extension that names no service account."""
    trial_seconds: NonNegativeFloat = 15
    """How long an upgrade must stay available before it completes, if one of its containers has no readiness probe."""
