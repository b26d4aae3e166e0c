"""The Kubernetes API server, as plain dicts. The generated typed APIs cost a second and 25 MiB, so none is used."""

from clubhaul.api.ref import Ref
from clubhaul.kube.client import Kube
from clubhaul.kube.errors import KubeError, UnknownKindError
from clubhaul.kube.informer import Informer

__all__ = ["Informer", "Kube", "KubeError", "Ref", "UnknownKindError"]
