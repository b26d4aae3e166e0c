"""The verbs that Clubhaul needs, for any kind that the cluster serves."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar
from urllib.parse import quote

import msgspec

from clubhaul.api.extension import ClusterExtension
from clubhaul.api.model import Resource
from clubhaul.api.names import OLM, OWN, use_api
from clubhaul.api.ref import Ref
from clubhaul.documents import Object
from clubhaul.kube.errors import KubeError, UnknownKindError
from clubhaul.kube.sensitive import Sensitive

if TYPE_CHECKING:
    from clubhaul.kube.transport import Transport

R = TypeVar("R", bound=Resource)
_METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
# A watch on a lost connection looks like a quiet one, until the server fails to end it in time.
_WATCH_SECONDS = 45


class Served(NamedTuple):
    plural: str
    namespaced: bool


@dataclass(frozen=True)
class Kube:
    transport: "Transport"
    # The field manager of every write.
    manager: str
    headers: Mapping[str, str] = field(default_factory=dict)
    _kinds: dict[tuple[str, str], Served] = field(default_factory=dict)
    # The values that no refusal may quote.
    sensitive: Sensitive | None = None

    @classmethod
    @asynccontextmanager
    async def connect(cls, manager: str = "", kubeconfig: str | None = None) -> AsyncIterator[Self]:
        """Without a field manager it is a command's, which asks the cluster what it calls its extensions."""
        # Commands that reach no cluster are spared the time that the Kubernetes client takes to load.
        from clubhaul.kube.transport import Transport

        transport = await Transport.open(kubeconfig)
        try:
            kube = cls(transport, manager or "clubhaul")
            if not manager:
                await kube.find_api()
            yield kube
        finally:
            await transport.close()

    async def find_api(self) -> None:
        try:
            await self.served(Ref(*OWN.extension[:2]))
            use_api(OWN)
        except UnknownKindError:
            use_api(OLM)

    def acting_as(self, user: str) -> Self:
        return replace(self, headers={"Impersonate-User": user})

    def hiding_values_of(self, extension: ClusterExtension) -> Self:
        spec, sensitive = extension.spec, Sensitive()
        for given in (spec.configuration, spec.own_configuration):
            sensitive.note_configuration(given.inline, (patch.patch for patch in given.patches))
        sensitive.note_object({"metadata": {"name": extension.name, "namespace": spec.namespace}})
        return replace(self, sensitive=sensitive)

    def hide(self, text: str) -> str:
        return self.sensitive.hide(text) if self.sensitive else text

    def for_quoting(self, live: Object) -> Object:
        """A live object whose messages may be shown."""
        return self.sensitive.in_messages(live) if self.sensitive else live

    async def call(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None, **params: str
    ) -> Any:
        sent = {**self.headers, **(headers or {})}
        given = {key: value for key, value in params.items() if value}
        if self.sensitive:
            self.sensitive.note_object(body)
        try:
            async with self.transport.send(method, path, params=given, headers=sent, body=body) as response:
                answer = msgspec.json.decode(await response.read())
        except KubeError as error:
            if (method, error.status) != ("GET", 404):
                error.args = (self.hide(error.said),)
            raise
        if self.sensitive:
            self.sensitive.note_object(answer)
        return answer

    async def served(self, ref: Ref, *, fresh: bool = False) -> Served:
        key = ref.api_version, ref.kind
        if fresh or key not in self._kinds:
            try:
                found = (await self.call("GET", _root(ref)))["resources"]
            except KubeError as error:
                if error.status != 404:
                    raise
                found = []
            kinds = {r["kind"]: Served(r["name"], r["namespaced"]) for r in found if "/" not in r["name"]}
            self._kinds.pop(key, None)
            self._kinds.update({(ref.api_version, kind): served for kind, served in kinds.items()})
        if key not in self._kinds:
            raise UnknownKindError(
                404, f"The cluster does not serve {ref.kind} in {ref.api_version}. Install that API."
            )
        return self._kinds[key]

    async def path(self, ref: Ref) -> str:
        served = await self.served(ref)
        scope = ["namespaces", ref.namespace] if served.namespaced and ref.namespace else []
        parts = [*scope, served.plural, *filter(None, [ref.name])]
        if {".", ".."} & set(parts):
            raise KubeError(422, f"{ref} has an invalid name. Rename it.")
        return "/".join([_root(ref), *(quote(part, safe=":") for part in parts)])

    async def get(self, ref: Ref, *, metadata_only: bool = False) -> Object | None:
        headers = {"Accept": _METADATA_ONLY.format("")} if metadata_only else None
        try:
            found: Object = await self.call("GET", await self.path(ref), headers=headers)
        except KubeError as error:
            if error.status != 404:
                raise
            return None
        return found

    async def pages(
        self,
        ref: Ref,
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        limit: int = 200,
        start: str = "",
    ) -> AsyncIterator[Object]:
        headers = {"Accept": _METADATA_ONLY.format("List")} if metadata_only else None
        params = {"labelSelector": labels, "fieldSelector": fields, "limit": str(limit), "continue": start}
        while True:
            page = await self.call("GET", await self.path(ref), None, headers, **params)
            page["items"] = [item | {"apiVersion": ref.api_version, "kind": ref.kind} for item in page["items"] or ()]
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            params["continue"] = token

    async def items(self, ref: Ref, *, labels: str = "", fields: str = "", metadata_only: bool = False) -> list[Object]:
        pages = self.pages(ref, labels=labels, fields=fields, metadata_only=metadata_only)
        return [item async for page in pages for item in page["items"]]

    async def recent(self, ref: Ref, *, labels: str) -> list[Object]:
        """From the API server's cache, which may lag. A current list can make it decode every object of the kind."""
        found = await self.call("GET", await self.path(ref), labelSelector=labels, resourceVersion="0")
        return [item | {"apiVersion": ref.api_version, "kind": ref.kind} for item in found["items"] or ()]

    async def watch(
        self, ref: Ref, version: str, *, labels: str = "", fields: str = "", metadata_only: bool = False
    ) -> AsyncIterator[tuple[str, Object]]:
        """Yield changes since a resource version, until the server ends the watch."""
        params = {"watch": "1", "resourceVersion": version, "labelSelector": labels, "allowWatchBookmarks": "true"}
        params |= {"fieldSelector": fields, "timeoutSeconds": str(_WATCH_SECONDS)}
        headers = {**self.headers, **({"Accept": _METADATA_ONLY.format("")} if metadata_only else {})}
        path = await self.path(ref)
        async with self.transport.send("GET", path, params=params, headers=headers, seconds=_WATCH_SECONDS + 15) as got:
            pending = bytearray()
            async for chunk in got.content.iter_any():
                pending += chunk
                if b"\n" in chunk:
                    *lines, pending = pending.split(b"\n")
                    for change in map(msgspec.json.decode, lines):
                        if change["type"] == "ERROR":
                            raise KubeError(change["object"].get("code", 500), change["object"].get("message", ""))
                        yield change["type"], change["object"] | {"apiVersion": ref.api_version, "kind": ref.kind}

    async def create(self, obj: Object, *, dry_run: bool = False) -> Object:
        ref = Ref(obj["apiVersion"], obj["kind"], namespace=obj.get("metadata", {}).get("namespace", ""))
        params = {"fieldManager": self.manager, "dryRun": "All" if dry_run else ""}
        created: Object = await self.call("POST", await self.path(ref), obj, None, **params)
        return created

    async def save(self, obj: Object, version: str) -> Object:
        """Replace the object if it still has this resourceVersion. With none, create it."""
        if not version:
            return await self.create(obj)
        body = obj | {"metadata": obj["metadata"] | {"resourceVersion": version}}
        saved: Object = await self.call("PUT", await self.path(Ref.of(obj)), body)
        return saved

    async def apply(self, obj: Object, *, subresource: str = "", dry_run: bool = False) -> Object:
        """Server-side apply, taking over the fields that `obj` sets."""
        path = await self.path(Ref.of(obj)) + (f"/{subresource}" if subresource else "")
        headers = {"Content-Type": "application/apply-patch+yaml"}
        params = {"fieldManager": self.manager, "force": "true", "dryRun": "All" if dry_run else ""}
        applied: Object = await self.call("PATCH", path, obj, headers, **params)
        return applied

    async def patch(self, ref: Ref, changes: Object | list[Object], *, subresource: str = "") -> Object:
        """A merge patch, or the list of a JSON patch. Put `metadata.resourceVersion` in it to make it conditional."""
        path = await self.path(ref) + (f"/{subresource}" if subresource else "")
        headers = {"Content-Type": f"application/{'json' if isinstance(changes, list) else 'merge'}-patch+json"}
        patched: Object = await self.call("PATCH", path, changes, headers, fieldManager=self.manager)
        return patched

    async def delete(self, ref: Ref, *, uid: str | None = None, version: str | None = None) -> None:
        """Delete an object if it exists. With `uid`, only that very object, and with `version` only unchanged."""
        options = {"propagationPolicy": "Background", "preconditions": {"uid": uid, "resourceVersion": version}}
        try:
            await self.call("DELETE", await self.path(ref), options)
        except KubeError as error:
            if error.status != 404:
                raise

    async def read(self, resource: type[R], name: str) -> R | None:
        found = await self.get(Ref.to(resource, name))
        return None if found is None else resource.model_validate(found)

    async def read_all(self, resource: type[R]) -> list[R]:
        return [resource.model_validate(item) for item in await self.items(Ref.to(resource))]


def _root(ref: Ref) -> str:
    group, _, version = (quote(part, safe="") for part in ref.api_version.rpartition("/"))
    return f"/apis/{group}/{version}" if group else f"/api/{version}"
