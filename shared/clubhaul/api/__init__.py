"""The three custom resources, as pydantic models. The CRDs are generated from these."""

from clubhaul.api.bundle import Bundle
from clubhaul.api.catalog import ClusterCatalog
from clubhaul.api.extension import ClusterExtension

__all__ = ["Bundle", "ClusterCatalog", "ClusterExtension"]
