"""How to reach NATS."""

from urllib.parse import urlsplit

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class BusSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    nats_url: SecretStr = SecretStr("nats://127.0.0.1:4222")
    """The NATS servers, separated by commas. A URL may hold a user and a password."""

    @property
    def servers(self) -> list[str]:
        return [url.strip() for url in self.nats_url.get_secret_value().split(",")]

    @property
    def address(self) -> str:
        """The servers without their credentials, for messages."""
        return ", ".join(urlsplit(f"//{url.rpartition('@')[2].split('//')[-1]}").netloc for url in self.servers)
