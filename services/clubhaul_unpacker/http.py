"""Uploads and downloads. It holds no state, so a standby replica serves them too."""

import asyncio
import tempfile
from dataclasses import asdict
from functools import partial

import nats.errors
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from clubhaul.api import Bundle
from clubhaul.api.content_access import AUDIENCE, TOKEN_HEADER
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.bus.store import MissingContentError
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.runtime import Context
from clubhaul.runtime.http import bind, serving, split_address
from clubhaul.sources.archive import read_archive
from clubhaul.sources.limits import CHUNK, LimitError, limited
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import scratch_folder, staged
from clubhaul.sources.trust import by_address
from clubhaul.sources.web import save
from clubhaul_unpacker.contents import Content, Contents, OtherContentError
from clubhaul_unpacker.settings import UnpackerSettings

_STATUSES = ((OtherContentError, 409), (LimitError, 413), (InputError, 400), (MissingContentError, 404))
_log = structlog.get_logger()


class ContentServer:
    def __init__(self, context: Context, own: UnpackerSettings, limits: SourceSettings, contents: Contents) -> None:
        self._context, self._limits, self._contents = context, limits, contents
        host, port = split_address(own.content_address)
        # Bound now, because statuses name the port. Replicas on one machine share it.
        self._socket = bind(host, port, setting="CLUBHAUL_CONTENT_ADDRESS", shared=True)
        reached = URL.build(scheme="http", host=host or "127.0.0.1", port=self._socket.getsockname()[1])
        self._base = own.content_url.rstrip("/") or str(reached)

    def url(self, bundle: str) -> str:
        return f"{self._base}/bundles/{bundle}/content"

    async def run(self) -> None:
        app = web.Application(middlewares=[_explain])
        path = "/bundles/{name:[a-z0-9][a-z0-9.-]*}/content"
        app.add_routes([web.get(path, self._download, allow_head=False), web.put(path, self._upload)])
        async with serving(app, self._socket):
            await asyncio.Future()

    async def _admit(self, request: web.Request, verb: str) -> tuple[Bundle, str]:
        token = request.headers.get(TOKEN_HEADER) or request.headers.get("Authorization", "").partition(" ")[2]
        user = await authorize(self._context.kube, token.strip(), verb, request.match_info["name"])
        return await self._read(request.match_info["name"]), user

    async def _read(self, name: str) -> Bundle:
        if (bundle := await self._context.kube.read(Bundle, name)) is None:
            raise RefusedError(404, f"There is no Bundle {name}. Create it first.")
        return bundle

    async def _download(self, request: web.Request) -> web.StreamResponse:
        bundle, _ = await self._admit(request, "get")
        if not bundle.status.digest:
            raise RefusedError(404, f"The Bundle {bundle.name} has no content yet. Its status says why.")
        with tempfile.TemporaryFile() as file:
            await self._contents.store.get_file(bundle.status.digest, file)
            response = web.StreamResponse(headers={"Content-Type": "application/x-tar"})
            response.content_length = file.tell()
            await response.prepare(request)
            file.seek(0)
            while chunk := file.read(CHUNK):
                await response.write(chunk)
        return response

    async def _upload(self, request: web.Request) -> web.Response:
        bundle, user = await self._admit(request, "update")
        if bundle.spec.source.type != "Upload":
            raise RefusedError(409, f"The Bundle {bundle.name} has another source. Create one of the type Upload.")
        policies = await self._context.kube.read_all(SourcePolicy)
        if (trust := by_address(policies, bundle.spec.source, {})) and not trust.passed:
            raise RefusedError(403, trust.message)
        async with scratch_folder() as folder:
            async with limited(self._limits) as budget:
                budget.expect_download(request.content_length or 0)
                with staged(folder, budget) as tree:
                    await save(request.content, tree.scratch / "upload", budget)
                    await budget.in_thread(partial(read_archive, tree.scratch / "upload", tree))
                    await budget.in_thread(partial(tree.write, folder))
            content = await self._contents.add(folder, bundle.status.digest)
        await self._claim(bundle, content)
        self._context.wake(bundle.name)
        _log.info("uploaded", bundle=bundle.name, user=user, digest=content.digest)
        return web.json_response({"digest": content.digest})

    async def _claim(self, bundle: Bundle, content: Content) -> None:
        """Name the content in the status, unless another upload was first. Reconciling does the rest."""
        while (latest := await self._read(bundle.name)).status.digest is None:
            changes = {"metadata": {"resourceVersion": latest.metadata.resource_version}, "status": asdict(content)}
            try:
                await self._context.kube.patch(Ref.to(Bundle, bundle.name), changes, subresource="status")
            except KubeError as error:
                if error.status != 409:
                    raise
        if latest.status.digest != content.digest:
            raise OtherContentError("Other content was uploaded first. Create another Bundle for this.")


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RefusedError as error:
        status, message = error.status, str(error)
    except ClubhaulError as error:
        status, message = next((code for kind, code in _STATUSES if isinstance(error, kind)), 503), str(error)
    except (nats.errors.Error, TimeoutError):
        status, message = 503, "NATS does not answer. Try again."
    except (OSError, web.RequestPayloadError) as error:
        status, message = 503, f"The transfer failed ({error}). Try again."
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return web.json_response({"message": message}, status=status, headers=headers)


class RefusedError(ClubhaulError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def _review(kube: Kube, group: str, kind: str, spec: Object) -> Object:
    body = {"apiVersion": f"{group}/v1", "kind": kind, "spec": spec}
    status: Object = (await kube.call("POST", f"/apis/{group}/v1/{kind.lower()}s", body))["status"]
    return status


async def _owner(kube: Kube, token: str) -> Object:
    # A token that is for the unpacker alone, or else one that the API server would take.
    for audiences in ([AUDIENCE], []) if token and token.isascii() else ():
        found = await _review(kube, "authentication.k8s.io", "TokenReview", {"token": token, "audiences": audiences})
        if found.get("authenticated"):
            return dict(found["user"])
    raise RefusedError(401, "The request has no token that Kubernetes knows. Send one as Authorization: Bearer.")


async def authorize(kube: Kube, token: str, verb: str, bundle: str) -> str:
    """Returns the user's name."""
    user = await _owner(kube, token)
    spec = {key: user[key] for key in ("uid", "groups", "extra") if key in user} | {"user": user["username"]}
    wanted = {"group": "clubhaul.dev", "resource": "bundles", "subresource": "content", "name": bundle, "verb": verb}
    found = await _review(kube, "authorization.k8s.io", "SubjectAccessReview", spec | {"resourceAttributes": wanted})
    if not found.get("allowed"):
        raise RefusedError(403, f"{user['username']} may not {verb} bundles/content of {bundle}. Ask for that right.")
    return str(user["username"])
