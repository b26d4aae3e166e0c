"""What Kubernetes holds of the history: the anchor, and the key that signs it."""

from clubhaul.audit.archive import Archive
from clubhaul.bus import Bus
from clubhaul.bus.restore import restore
from clubhaul.errors import InputError
from clubhaul.kube import Kube
from clubhaul.kube.audit import AnchorStore, KeyStore

_UNSIGNED = "Nothing is signed yet. The resolver makes the key when it starts: run `clubhaul doctor`."


async def public_key(kube: Kube, namespace: str) -> bytes:
    """From the anchor, which auditors may read."""
    anchor = await AnchorStore(kube, namespace).read()
    checkpoint = anchor.heads[-1].checkpoint if anchor and anchor.heads else None
    if not checkpoint or not checkpoint.signature:
        raise InputError(_UNSIGNED)
    return checkpoint.signature.key


async def rotate_key(kube: Kube, namespace: str) -> tuple[bytes, bytes]:
    """Returns the old public key and the new one."""
    keys = KeyStore(kube, namespace)
    if (old := await keys.read()) is None:
        raise InputError(_UNSIGNED)
    await keys.write(new := old.rotated())
    return old.public, new.public


async def restore_with_anchor(bus: Bus, kube: Kube, namespace: str, archive: Archive) -> int:
    """Returns how many events were added. The archive must hold an anchor."""
    anchors, anchor = AnchorStore(kube, namespace), archive.origin.anchor
    assert anchor
    if await anchors.read() not in (None, anchor):
        raise InputError(f"The cluster has an anchor of its own, in {anchors.ref}. Leave --anchor out.")
    return await restore(bus, archive, lambda: anchors.write(anchor))
