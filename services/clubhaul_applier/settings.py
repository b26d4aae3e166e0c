"""The applier's own settings."""

from pathlib import Path

from pydantic import NonNegativeFloat, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class ApplierSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    require_service_account: bool = False
    """Install nothing for an extension that names no service account."""
    trial_seconds: NonNegativeFloat = 15
    """How long an upgrade must stay available before it completes, if one of its containers has no readiness probe."""
    probation_seconds: NonNegativeFloat = 300
    """For how long after an upgrade has completed a crash still makes it a failed pivot."""
    operator_proxy: SecretStr | None = None
    """The HTTP_PROXY and HTTPS_PROXY that operators get. On OpenShift, the cluster's Proxy is used without it."""
    operator_no_proxy: str = ""
    """Their NO_PROXY, besides loopback, the API server and the cluster's Services."""
    operator_ca_file: Path | None = None
    """Certificate authorities, as PEM, for operators to trust. On OpenShift, the Proxy's are used without it."""


class AdoptionSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    adopt_all: bool = False
    """Take over every OLM v0 Subscription that is not annotated with clubhaul.dev/adopt=false."""
    adopt_catalog_namespaces: str = "olm,openshift-marketplace"
    """The namespaces, separated by commas, whose CatalogSources a takeover may turn into ClusterCatalogs."""
