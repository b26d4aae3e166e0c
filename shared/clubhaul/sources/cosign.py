"""Ask the cosign program whether a keyless signature is good. It gets files, and no address, login or environment."""

import asyncio
import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

import msgspec

from clubhaul.api.source_policy import SourcePolicySpec
from clubhaul.digests import canonical
from clubhaul.errors import UnreachableError
from clubhaul.processes import communicate
from clubhaul.sources.credentials import AccessError
from clubhaul.sources.signatures import Signature


class _Root(msgspec.Struct, rename="camel"):
    certificate_authorities: list[object] = []
    tlogs: list[object] = []
    ctlogs: list[object] = []
    timestamp_authorities: list[object] = []


class Signer(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    root: str
    # Whether its root has an authority for timestamps.
    takes_stamps: bool


def installed_cosign() -> str:
    if program := shutil.which("cosign"):
        return program
    raise AccessError("Keyless signatures are checked by cosign, which is not on the PATH. Install 2.6 or later.")


def policy_fault(spec: SourcePolicySpec) -> str:
    """What keeps a policy, or its keyless part, from working."""
    if (spec.action == "Verify") != bool(spec.public_keys or spec.keyless):
        return "publicKeys or keyless go with the action Verify, and with no other"
    if not spec.keyless:
        return ""
    if not spec.trusted_root:
        return "it has keyless identities and no trustedRoot"
    if not (root := _root(spec)).certificate_authorities or not (root.tlogs or root.timestamp_authorities):
        return "its trustedRoot is not JSON with certificateAuthorities, and tlogs or timestampAuthorities"
    return ""


def _root(spec: SourcePolicySpec) -> _Root:
    with contextlib.suppress(msgspec.MsgspecError, RecursionError):
        return msgspec.json.decode(spec.trusted_root or "", type=_Root)
    return _Root()


def signers_of(spec: SourcePolicySpec) -> Iterator[Signer]:
    root = _root(spec)
    # A signature must have the proofs that the root has authorities for.
    proofs = ["--insecure-ignore-sct"] * (not root.ctlogs) + ["--insecure-ignore-tlog"] * (not root.tlogs)
    for identity in () if policy_fault(spec) else spec.keyless or ():
        claims = (f"--certificate-identity={identity.subject}", f"--certificate-oidc-issuer={identity.issuer}")
        name = f"{identity.subject} of {identity.issuer}"
        yield Signer(name, (*claims, *proofs), spec.trusted_root or "", bool(root.timestamp_authorities))


async def verification_error(program: str, signer: Signer, signature: Signature, image: str) -> str | None:
    """What cosign has against this being the signer's signature. `image` is a digest."""
    stamped = signer.takes_stamps and _has_stamp(signature)
    with tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
        Path(scratch, "root").write_bytes(signer.root.encode())
        Path(scratch, "bundle").write_bytes(canonical(signature.bundle))
        Path(scratch, "payload").write_bytes(signature.message)
        process = await asyncio.create_subprocess_exec(
            *(program, "verify-blob", "--new-bundle-format", "--bundle=bundle", "--trusted-root=root"),
            *signer.arguments,
            *["--use-signed-timestamps"] * stamped,
            image if "dsseEnvelope" in signature.bundle else "payload",
            cwd=scratch,
            env={"HOME": scratch},
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=PIPE,
        )
        _, said = await communicate(process)
    if process.returncode and process.returncode < 0:
        raise UnreachableError(f"cosign was ended by signal {-process.returncode}. It may need more memory.")
    cause = said.decode(errors="replace").partition("Error: ")[2].partition("error during command")[0]
    return " ".join(cause.split())[:300] or "it gave no reason" if process.returncode else None


def _has_stamp(signature: Signature) -> bool:
    stamps = signature.bundle["verificationMaterial"].get("timestampVerificationData")
    return isinstance(stamps, dict) and bool(stamps.get("rfc3161Timestamps"))
