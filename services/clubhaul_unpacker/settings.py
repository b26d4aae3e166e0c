"""The unpacker's own settings."""

from pydantic import Field, PositiveFloat
from pydantic_settings import BaseSettings, SettingsConfigDict


class UnpackerSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    content_address: str = Field("127.0.0.1:0", pattern=r"^.*:[0-9]{1,5}$")
    """The host:port where uploads and downloads are served. Port 0 is any free one."""
    content_url: str = Field("", pattern=r"^(https?://.+)?$")
    """How clients reach that port, for Bundles' statuses. Without it, the address itself."""
    collect_after_seconds: PositiveFloat = 10
    """How long a Bundle of a catalog install, or stored content, is kept once nothing needs it."""
