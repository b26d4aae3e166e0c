"""Tell whether a change to a CustomResourceDefinition could break stored objects, and whether it would."""

from clubhaul.crds.findings import Finding
from clubhaul.crds.stored import harm
from clubhaul.crds.upgrade import check_crd_upgrade, compare_crds

__all__ = ["Finding", "check_crd_upgrade", "compare_crds", "harm"]
