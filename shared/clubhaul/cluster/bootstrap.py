"""Apply the chart's list of catalogs and extensions. Nothing is ever deleted here."""

import time
from pathlib import Path

from clubhaul.api.names import APIS
from clubhaul.documents import Document, Object, read_documents
from clubhaul.errors import InputError, UnreachableError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.wait import wait_for

_TIMEOUT_SECONDS = 60


async def apply_list(file: Path) -> list[str]:
    objects = [_checked(document) for document in read_documents(file)]
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    async with Kube.connect("clubhaul-bootstrap") as kube:
        # A fault in one entry changes nothing, so the list is never half applied.
        for dry_run in (True, False):
            for obj in objects:
                await _apply(kube, obj, deadline, dry_run=dry_run)
    return [str(Ref.of(obj)) for obj in objects]


def _checked(document: Document) -> Object:
    kinds = ["Namespace", *(names.kind for each in APIS for names in (each.extension, each.catalog))]
    match document.value:
        case {"apiVersion": str(), "kind": kind, "metadata": {"name": str()}} if kind in kinds:
            return dict(document.value)
    raise InputError(f"{document.where}: this is no named Namespace, extension or catalog. Correct or remove it.")


async def _apply(kube: Kube, obj: Object, deadline: float, *, dry_run: bool) -> None:
    async def refusal() -> KubeError | UnreachableError | None:
        try:
            await kube.apply(obj, dry_run=dry_run)
        except (KubeError, UnreachableError) as error:
            return error
        return None

    if error := await wait_for(refusal, _is_final, deadline - time.monotonic()):
        raise InputError(f"{Ref.of(obj)} cannot be applied: {str(error).rstrip('.')}. Correct that.")


def _is_final(error: KubeError | UnreachableError | None) -> bool:
    # New CRDs and new roles take a moment to come into force.
    return error is None or (isinstance(error, KubeError) and error.status not in (403, 404, 429, 503))
