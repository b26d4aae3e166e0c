"""Find what is attached to an image, read cosign's signatures out of it, and check one against public keys.

cosign 2 keeps signatures as the layers of a tag beside the image, and cosign 3 as referrers that each hold a Sigstore
bundle. The first kind is put into such a bundle too, so that one check serves both.
"""

import base64
import hashlib
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.serialization import load_der_public_key

from clubhaul.api.source_policy import SourcePolicySpec
from clubhaul.digests import digest
from clubhaul.documents import Object
from clubhaul.sources import oci
from clubhaul.sources.registry import Repository

_MAX_BYTES = 256 * 1024
_BUNDLE = "application/vnd.dev.sigstore.bundle"
_SIMPLE_SIGNING = "application/vnd.dev.cosign.simplesigning.v1+json"
_STATEMENT = "application/vnd.in-toto+json"
_SIGNATURE_PREDICATE = "https://sigstore.dev/cosign/sign/v1"
# A registry may give a referrer the type of its empty config.
_UNTYPED = ("", "application/vnd.oci.empty.v1+json")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]+)-----END")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
# cosign 2 hashes with SHA-256 on every curve, and cosign 3 with the curve's own hash.
_CURVE_HASHES = {384: hashes.SHA384(), 521: hashes.SHA512()}


@dataclass(frozen=True)
class Signature:
    bundle: Object
    # The digests of the images that it says it is for.
    images: tuple[str, ...]
    # The bytes that were signed, and the signature of them.
    message: bytes
    value: bytes

    @property
    def has_certificate(self) -> bool:
        return "publicKey" not in self.bundle["verificationMaterial"]


def attachment_tag(digest: str, suffix: str = "") -> str:
    return digest.replace(":", "-")[:71] + suffix


async def referrers_of(repository: Repository, digest: str) -> list[oci.Descriptor]:
    """From the referrers API, or from the tag that stands in for it."""
    if (listed := await repository.referrers(digest)) is not None:
        return listed
    index = await repository.find(attachment_tag(digest))
    return (await read_manifest(repository, index)).manifests or [] if index else []


async def read_manifest(repository: Repository, digest: str) -> oci.Manifest:
    return oci.decode((await repository.manifest(digest))[1], oci.Manifest)


async def signature_listing(repository: Repository, digest: str) -> tuple[str, ...]:
    """The digests of the manifests that hold or list an image's signatures. No manifest is downloaded for this."""
    found = [await repository.find(attachment_tag(digest, ".sig"))]
    listed = await repository.referrers(digest)
    # A copy may have brought the tag to a registry that has the API.
    found += _signatures_among(listed or ()) or [await repository.find(attachment_tag(digest))]
    return tuple(filter(None, found))


def _signatures_among(referrers: Sequence[oci.Descriptor]) -> list[str]:
    types = (_BUNDLE, "application/vnd.dev.cosign.artifact.sig", oci.CONFIG)
    return [r.digest for r in referrers if r.artifact_type in _UNTYPED or r.artifact_type.startswith(types)]


async def read_signatures(repository: Repository, listing: Sequence[str]) -> AsyncGenerator[Signature]:
    """Each is fetched when it is asked for. What is malformed or attests something else is passed over."""
    for attached in reversed(listing):
        listed = await read_manifest(repository, attached)
        for member in (None, *reversed(_signatures_among(listed.manifests or ()))):
            manifest = await read_manifest(repository, member) if member else listed
            for layer in reversed(manifest.layers or ()):
                if layer.media_type.startswith((_BUNDLE, _SIMPLE_SIGNING)) and layer.size <= _MAX_BYTES:
                    data = await repository.small_blob(layer)
                    if len(data) <= _MAX_BYTES and (signature := parse_signature(layer, data)):
                        yield signature


def parse_signature(layer: oci.Descriptor, data: bytes) -> Signature | None:
    with suppress(*_MALFORMED, msgspec.MsgspecError):
        if layer.media_type == _SIMPLE_SIGNING:
            return _from_layer(data, layer.annotations or {})
        return _from_bundle(msgspec.json.decode(data))
    return None


def _from_bundle(bundle: Any) -> Signature | None:
    """It is written anew from what was read, so that cosign cannot read another statement out of it."""
    envelope = bundle["dsseEnvelope"]
    statement = msgspec.json.decode(payload := base64.b64decode(envelope["payload"], validate=True))
    if statement["predicateType"] != _SIGNATURE_PREDICATE or envelope["payloadType"] != _STATEMENT:
        return None
    images = tuple(f"{kind}:{value}" for subject in statement["subject"] for kind, value in subject["digest"].items())
    envelope = {key: envelope[key] for key in ("payloadType", "signatures")} | {"payload": _base64(payload)}
    material = dict(bundle["verificationMaterial"])
    # DSSE signs the payload together with its type. A Sigstore bundle has one signature.
    message = b"DSSEv1 %d %b %d %b" % (len(_STATEMENT), _STATEMENT.encode(), len(payload), payload)
    (signed,) = envelope["signatures"]
    bundle = {"mediaType": bundle["mediaType"], "verificationMaterial": material, "dsseEnvelope": envelope}
    return Signature(bundle, images, message, base64.b64decode(signed["sig"]))


def _from_layer(payload: bytes, annotations: dict[str, str]) -> Signature:
    image = msgspec.json.decode(payload)["critical"]["image"]["docker-manifest-digest"]
    material: Object = {"publicKey": {"hint": ""}}
    if leaf := _CERTIFICATE.search(annotations.get("dev.sigstore.cosign/certificate", "")):
        material = {"x509CertificateChain": {"certificates": [{"rawBytes": "".join(leaf[1].split())}]}}
        if promise := annotations.get("dev.sigstore.cosign/bundle"):
            material["tlogEntries"] = [_log_entry(msgspec.json.decode(promise))]
        if stamp := annotations.get("dev.sigstore.cosign/rfc3161timestamp"):
            stamps = [{"signedTimestamp": msgspec.json.decode(stamp)["SignedRFC3161Timestamp"]}]
            material["timestampVerificationData"] = {"rfc3161Timestamps": stamps}
    signed = {
        "messageDigest": {"algorithm": "SHA2_256", "digest": _base64(hashlib.sha256(payload).digest())},
        "signature": annotations["dev.cosignproject.cosign/signature"],
    }
    bundle = {"mediaType": f"{_BUNDLE}+json;version=0.1", "verificationMaterial": material, "messageSignature": signed}
    return Signature(
        bundle, (str(image),), payload, base64.b64decode(annotations["dev.cosignproject.cosign/signature"])
    )


def _log_entry(promise: Any) -> Object:
    entry = promise["Payload"]
    body = msgspec.json.decode(base64.b64decode(entry["body"]))
    return {
        "logIndex": entry["logIndex"],
        "logId": {"keyId": _base64(bytes.fromhex(entry["logID"]))},
        "kindVersion": {"kind": body["kind"], "version": body["apiVersion"]},
        "integratedTime": entry["integratedTime"],
        "inclusionPromise": {"signedEntryTimestamp": promise["SignedEntryTimestamp"]},
        "canonicalizedBody": entry["body"],
    }


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def key_that_signed(spec: SourcePolicySpec, signature: Signature) -> str:
    """The name of the policy's key that made the signature, or nothing.

    cosign cannot do that here: given a bundle, it refuses its own signatures by P-384 and P-521 keys.
    """
    for pem in spec.public_keys or ():
        with suppress(ValueError, UnsupportedAlgorithm):
            # A key that was folded or indented on its way into YAML is the same key.
            der = base64.b64decode("".join(pem.split("-----")[2].split()))
            key = load_der_public_key(der)
            algorithms = (hashes.SHA256(), _CURVE_HASHES.get(getattr(key, "key_size", 0)))
            if any(_verifies(key, signature, algorithm) for algorithm in algorithms if algorithm):
                return f"the key {digest(der)}"
    return ""


def _verifies(key: object, signature: Signature, algorithm: hashes.HashAlgorithm) -> bool:
    try:
        match key:
            case ec.EllipticCurvePublicKey():
                key.verify(signature.value, signature.message, ec.ECDSA(algorithm))
            case rsa.RSAPublicKey():
                key.verify(signature.value, signature.message, padding.PKCS1v15(), algorithm)
            case ed25519.Ed25519PublicKey():
                key.verify(signature.value, signature.message)
            case _:
                return False
    except InvalidSignature:
        return False
    return True
