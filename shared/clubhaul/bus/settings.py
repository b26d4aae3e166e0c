"""How to reach NATS, and how much history it keeps."""

import ssl
from pathlib import Path
from urllib.parse import urlsplit

from faststream.nats.security import NatsSecurity, NatsUserPassword
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from clubhaul.errors import InputError


class BusSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    nats_url: SecretStr = SecretStr("nats://127.0.0.1:4222")
    """The NATS servers, separated by commas. A URL may hold a user and a password."""
    nats_user: str | None = None
    """The NATS user, where the URL names none."""
    nats_password: SecretStr | None = None
    """That user's password."""
    nats_ca_file: Path | None = None
    """The certificate authorities that NATS's certificate is checked against, in place of the system's."""
    nats_cert_file: Path | None = None
    """A client certificate for NATS."""
    nats_key_file: Path | None = None
    """Its private key, unless the certificate's file holds that too."""
    nats_replicas: int = Field(default=1, ge=1, le=5)
    """How many NATS servers keep a copy of each stream."""
    history_max_bytes: PositiveInt = 2**30
    """The size of the event stream at which Clubhaul stops deciding and pivoting. Nothing is dropped to make room."""
    content_max_bytes: PositiveInt = 4 * 2**30
    """The size of the object store at which no more snapshots, bundles or large inputs are stored."""
    history_days: PositiveFloat | None = None
    """How long events are kept. Without it, for ever."""

    @property
    def servers(self) -> list[str]:
        return [url.strip() for url in self.nats_url.get_secret_value().split(",")]

    @property
    def address(self) -> str:
        """The servers without their credentials, for messages."""
        return ", ".join(urlsplit(f"//{url.rpartition('@')[2].split('//')[-1]}").netloc for url in self.servers)


def security_for(settings: BusSettings, tls_hostname: str | None = None) -> NatsSecurity | None:
    tls = _tls(settings)
    if settings.nats_user and not any("@" in url for url in settings.servers):
        password = settings.nats_password.get_secret_value() if settings.nats_password else ""
        return NatsUserPassword(settings.nats_user, password, ssl_context=tls, tls_hostname=tls_hostname)
    return NatsSecurity(ssl_context=tls, tls_hostname=tls_hostname) if tls else None


def _tls(settings: BusSettings) -> ssl.SSLContext | None:
    if not (settings.nats_ca_file or settings.nats_cert_file):
        return None
    variables = "CLUBHAUL_NATS_CA_FILE"
    try:
        context = ssl.create_default_context(cafile=settings.nats_ca_file)
        # An intermediate authority is trusted without its root, as it is by NATS's own clients.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if settings.nats_cert_file:
            variables = "CLUBHAUL_NATS_CERT_FILE and CLUBHAUL_NATS_KEY_FILE"
            context.load_cert_chain(settings.nats_cert_file, settings.nats_key_file)
    except OSError as error:
        raise InputError(f"{variables} cannot be used ({error.strerror}). Name readable PEM files.") from None
    return context
