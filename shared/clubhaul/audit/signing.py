"""Ed25519 keys, the signatures on checkpoints and decisions, and which keys follow from trusted ones."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec.structs import replace

from clubhaul.audit.anchor import Head, seal
from clubhaul.audit.checkpoint import Checkpoint, Signature, Succession
from clubhaul.audit.history import Entry
from clubhaul.digests import canonical, digest, short
from clubhaul.documents import Object, at
from clubhaul.errors import InputError

_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class SigningKey:
    private: Ed25519PrivateKey
    successions: tuple[Succession, ...] = ()

    @classmethod
    def generate(cls) -> "SigningKey":
        return cls(Ed25519PrivateKey.generate())

    @property
    def public(self) -> bytes:
        return self.private.public_key().public_bytes_raw()

    @property
    def pem(self) -> bytes:
        return self.private.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())

    def rotated(self) -> "SigningKey":
        new = self.generate()
        word = Succession(self.public, new.public, self.private.sign(_succeeded_by(new.public)))
        return SigningKey(new.private, (*self.successions, word))

    def sign(self, checkpoint: Checkpoint) -> Checkpoint:
        value = self.private.sign(_signed_part(checkpoint))
        return replace(checkpoint, signature=Signature(self.public, value, self.successions))

    def sign_decision(self, event: Object) -> Object:
        """What its link gets as a signature, before the event gets its id."""
        signature = Signature(self.public, self.private.sign(_decided(event)), self.successions)
        signed: Object = msgspec.to_builtins(signature)
        return signed

    def has_signed(self, checkpoint: Checkpoint) -> bool:
        """Itself, or a key that it replaced."""
        own = {self.public, *(word.old for word in self.successions)}
        return bool(checkpoint.signature and checkpoint.signature.key in own and is_intact(checkpoint))


def is_intact(checkpoint: Checkpoint) -> bool:
    signature = checkpoint.signature
    return signature is not None and _holds(signature.key, signature.value, _signed_part(checkpoint))


def head_after(head: Head, entry: Entry, key: bytes) -> Head:
    """Moved on to this entry, if that is a later decision of its chain, and the key or a successor has signed it."""
    event = entry.event
    link = at(event.data, "chain") if event else None
    if not event or not isinstance(link, dict) or link.get("history") != head.history or event.id in head.pending:
        return head
    if not isinstance(position := link.get("position"), int) or position <= head.length or entry.seal() != event.id:
        return head
    whole = entry.whole()
    try:
        signature = msgspec.convert(whole["data"]["chain"].pop("signature", None), Signature)
    except msgspec.ValidationError:
        return head
    trusted = signature.key in successors([key], signature.successions)
    if trusted and _holds(signature.key, signature.value, _decided(whole)):
        return replace(head, length=position, id=event.id, time=event.time, pending=())
    return head


def successors(keys: Collection[bytes], successions: Iterable[Succession]) -> set[bytes]:
    """The keys and those that they handed over to. A key never vouches for an older one, which may have leaked."""
    trusted = set(keys)
    for word in successions:
        if word.old in trusted and _holds(word.old, word.signature, _succeeded_by(word.new)):
            trusted.add(word.new)
    return trusted


def key_id(public: bytes) -> str:
    return short(digest(public))


def public_pem(public: bytes) -> str:
    key = Ed25519PublicKey.from_public_bytes(public)
    return key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def read_public_key(pem: str, where: object) -> bytes:
    try:
        key = serialization.load_pem_public_key(pem.encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{where} holds no Ed25519 public key in PEM. `clubhaul audit key` prints the cluster's.")
    return key.public_bytes_raw()


def read_private_key(pem: bytes, where: object) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{where} holds no Ed25519 private key in PEM. Restore it from a backup.")
    return key


def _signed_part(checkpoint: Checkpoint) -> bytes:
    return b"clubhaul checkpoint " + canonical(replace(checkpoint, signature=None))


def _decided(event: Object) -> bytes:
    return f"clubhaul decision {seal(event)}".encode()


def _succeeded_by(new: bytes) -> bytes:
    return b"clubhaul successor " + new


def _holds(public: bytes, signature: bytes, data: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, data)
    except (InvalidSignature, ValueError):
        return False
    return True
