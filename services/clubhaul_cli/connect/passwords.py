"""Make NATS's passwords and certificate in the cluster, so that the chart renders the same each time."""

import base64
import secrets
import string
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import bcrypt

from clubhaul.errors import InputError
from clubhaul.kube import Kube, Ref
from clubhaul.kube.certificates import ensure_certificate
from clubhaul.kube.passwords import CA_CONFIG_MAP, MOUNTED_USERS, password_ref, private_namespace, read_text

# The command line logs in as these, and finds the way to NATS beside the password.
_PEOPLE = ("reader", "admin")
_LABELS = {"app.kubernetes.io/name": "clubhaul", "app.kubernetes.io/component": "nats"}


@dataclass
class _Writer:
    kube: Kube
    written: list[str] = field(default_factory=list)

    async def write(self, ref: Ref, found: Mapping[str, str] | None, wanted: Mapping[str, str]) -> None:
        changes = {key: value for key, value in wanted.items() if (found or {}).get(key, "") != value}
        data = {key: base64.b64encode(value.encode()).decode() or None for key, value in changes.items()}
        if found is None:
            # Of two that run at once, the second fails here and so replaces no password or key.
            await self.kube.create(_labelled(ref) | {"data": data})
        elif changes:
            await self.kube.patch(ref, {"data": data})
        if changes:
            self.written.append(str(ref))


def _labelled(ref: Ref) -> dict[str, object]:
    return ref.stub() | {"metadata": ref.stub()["metadata"] | {"labels": _LABELS}}


async def ensure_secrets(
    users: Sequence[str], namespace: str, route: Mapping[str, str], hosts: Sequence[str]
) -> list[str]:
    """Returns the Secrets that were written. With `hosts`, NATS gets a certificate for them."""
    async with Kube.connect("clubhaul-passwords") as kube:
        writer = _Writer(kube)
        if hosts:
            route = {**route, "ca.crt": await _ensure_certificate(writer, namespace, hosts)}
        if users:
            await _ensure_passwords(writer, users, namespace, route)
    return writer.written


async def _ensure_certificate(writer: _Writer, namespace: str, hosts: Sequence[str]) -> str:
    """Returns what clients must trust. The authority's key is kept apart, so a new certificate needs no new trust."""
    authority_ref = Ref("v1", "Secret", "clubhaul-nats-authority", private_namespace(namespace))
    serving_ref = Ref("v1", "Secret", "clubhaul-nats-certificate", namespace)
    authority, serving = await read_text(writer.kube, authority_ref), await read_text(writer.kube, serving_ref)
    # Whoever deletes the authority wants nothing that it has signed.
    known = (serving or {}) | authority if authority else {}
    issued = ensure_certificate({k: v.encode() for k, v in known.items()}, list(hosts), datetime.now(UTC), peer=True)

    def part(*keys: str) -> dict[str, str]:
        return {key: issued.get(key, b"").decode().strip() for key in keys}

    await writer.write(authority_ref, authority, part("ca.crt", "ca.key", "next-ca.key"))
    await writer.write(serving_ref, serving, part("ca.crt", "tls.crt", "tls.key"))
    await writer.kube.apply(_labelled(Ref("v1", "ConfigMap", CA_CONFIG_MAP, namespace)) | {"data": part("ca.crt")})
    return part("ca.crt")["ca.crt"]


async def _ensure_passwords(writer: _Writer, users: Sequence[str], namespace: str, route: Mapping[str, str]) -> None:
    """A password that exists is never changed."""
    hashes_ref = Ref("v1", "Secret", "clubhaul-nats-hashes", namespace)
    known, hashes = await read_text(writer.kube, hashes_ref), {}
    for user in users:
        found = await read_text(writer.kube, ref := password_ref(user, namespace))
        password = (found or {}).get("password") or _new_password()
        if len(password.encode()) > 72:
            raise InputError(f"The password in the {ref} is longer than bcrypt's 72 bytes. Shorten it.")
        await writer.write(ref, found, {"user": user, "password": password, **(route if user in _PEOPLE else {})})
        if user not in MOUNTED_USERS:
            hashes[user] = _hashed(password, (known or {}).get(user, ""))
    await writer.write(hashes_ref, known, hashes)


def _new_password() -> str:
    # NATS would read one that starts with a digit as a number.
    return "".join(secrets.choice(string.ascii_letters) for _ in range(40))


def _hashed(password: str, known: str) -> str:
    """In quotes, since NATS reads a variable's value as configuration. Forty random letters need no slow hash."""
    with suppress(ValueError):
        if bcrypt.checkpw(password.encode(), known.strip('"').encode()):
            return known
    return f'"{bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()}"'
