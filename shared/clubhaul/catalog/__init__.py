"""File-based catalogs, reduced to what decisions need."""

from clubhaul.catalog.catalog import Catalog
from clubhaul.catalog.model import Bundle, Entry, Package, Property

__all__ = ["Bundle", "Catalog", "Entry", "Package", "Property"]
