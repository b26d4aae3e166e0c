"""The address of an object, or of all objects of a kind."""

from typing import NamedTuple

from clubhaul.api.model import Resource
from clubhaul.documents import Object


class Ref(NamedTuple):
    api_version: str
    kind: str
    name: str = ""
    namespace: str = ""

    @classmethod
    def of(cls, obj: Object) -> "Ref":
        return cls(obj["apiVersion"], obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace") or "")

    @classmethod
    def to(cls, resource: type[Resource], name: str = "") -> "Ref":
        return cls(*resource.names()[:2], name)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """The same for one object under every version of its API."""
        return self.group, self.kind, self.namespace, self.name

    def stub(self) -> Object:
        metadata = {"name": self.name} | ({"namespace": self.namespace} if self.namespace else {})
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata}

    def __str__(self) -> str:
        return f"{self.kind} {f'{self.namespace}/' if self.namespace else ''}{self.name}".rstrip()
