"""Where the catalog-watcher serves, and where it keeps what it serves."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class WatcherSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    catalog_host: str = "127.0.0.1"
    """The address that catalogs are served on."""
    catalog_port: int = Field(0, ge=0, le=65535)
    """The port that catalogs are served on. 0 takes a free one."""
    catalog_url: str = Field("", pattern=r"^(https?://[^\s?#]+)?$")
    """How clients reach the catalog server, for `status.urls.base`. By default, its own address."""
    catalog_tls_cert_file: Path | None = None
    """With the key, serve catalogs over TLS. A renewed certificate is used without a restart."""
    catalog_tls_key_file: Path | None = None
    """The key of that certificate."""
    catalog_cache_dir: Path | None = None
    """Where this replica makes its folder clubhaul-catalogs, emptied at each start. By default, a temporary one."""
