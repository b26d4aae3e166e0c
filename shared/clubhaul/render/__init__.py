"""Turn a bundle's files into the plain objects that Kubernetes should hold."""

from clubhaul.render.formats import render_files
from clubhaul.render.options import Options

__all__ = ["Options", "render_files"]
