"""A certificate authority for one webhook Service, kept in that Service's Secret.

Renewal leaves no gap in trust. A serving certificate is renewed under the same authority, which callers already
trust. An authority is replaced in two steps: its successor joins `ca.crt`, and signs only a day later, when every
caller has the new bundle. The old one stays in `ca.crt` until it expires, for pods that have not reloaded yet.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY_LIFE = timedelta(days=3650)
SERVING_LIFE = timedelta(days=365)
RENEW_BEFORE = timedelta(days=120)
SPREAD = timedelta(days=1)
# Certificates start in the past, for callers whose clocks are behind.
_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class _Pair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    def left(self, now: datetime) -> timedelta:
        return self.certificate.not_valid_after_utc - now


def ensure_certificate(
    secret_data: dict[str, bytes] | None, hosts: list[str], now: datetime, *, peer: bool = False
) -> dict[str, bytes]:
    """Return what the Secret should hold, which is what it holds while that is good.

    `tls.crt` and `tls.key` serve `hosts`, and `ca.crt` is the bundle that callers must trust.
    A `peer`, such as NATS, is a client too. It reloads nothing, so its certificate lasts as long as the authority.
    """
    data = secret_data or {}
    trusted = [c for c in _certificates(data.get("ca.crt")) if c.not_valid_after_utc > now]
    authority = _pair(trusted, data.get("ca.key"))
    successor = _pair(trusted, data.get("next-ca.key"))
    serving = _pair(_certificates(data.get("tls.crt"))[:1], data.get("tls.key"))
    if serving and not _serves(serving, hosts, trusted, now):
        serving = None

    if successor and (not authority or now >= successor.certificate.not_valid_before_utc + _SKEW + SPREAD):
        authority, successor = successor, None
    if not authority and not serving:
        authority = _issue([], now, None)
        trusted.append(authority.certificate)
    elif not successor and (not authority or authority.left(now) < SERVING_LIFE + RENEW_BEFORE):
        successor = _issue([], now, None)
        trusted.append(successor.certificate)
    # An authority that is about to expire cannot give a longer life, so renewal then waits for its successor.
    due = not serving or (serving.left(now) < RENEW_BEFORE and authority and authority.left(now) > RENEW_BEFORE)
    if authority and due:
        serving = _issue(hosts, now, authority, peer=peer)
    assert serving

    keys = {"tls.key": serving, "ca.key": authority, "next-ca.key": successor}
    return {
        "tls.crt": serving.certificate.public_bytes(Encoding.PEM),
        "ca.crt": b"".join(certificate.public_bytes(Encoding.PEM) for certificate in trusted),
        **{
            name: pair.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            for name, pair in keys.items()
            if pair
        },
    }


def _certificates(pem: bytes | None) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem or b"")
    except ValueError:
        return []


def _pair(certificates: Sequence[x509.Certificate], pem: bytes | None) -> _Pair | None:
    try:
        key = load_pem_private_key(pem or b"", None)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        return None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        return None
    return next((_Pair(c, key) for c in certificates if c.public_key() == key.public_key()), None)


def _signed(pair: _Pair, issuer: x509.Certificate) -> bool:
    try:
        pair.certificate.verify_directly_issued_by(issuer)
    except (InvalidSignature, TypeError, ValueError):
        return False
    return True


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _serves(serving: _Pair, hosts: list[str], trusted: list[x509.Certificate], now: datetime) -> bool:
    try:
        names = serving.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return False
    return (
        set(map(_name, hosts)) <= set(names)
        and serving.certificate.not_valid_before_utc <= now < serving.certificate.not_valid_after_utc
        and any(_signed(serving, issuer) for issuer in trusted)
    )


def _issue(hosts: list[str], now: datetime, issuer: _Pair | None, *, peer: bool = False) -> _Pair:
    """A serving certificate, or with no issuer a new authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    title = f"Clubhaul {'server' if peer else 'webhook'}" if issuer else f"Clubhaul authority {serial % 16**12:012x}"
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, title)])
    signer = issuer.key if issuer else key
    usage = x509.KeyUsage(True, False, False, False, False, issuer is None, False, False, False)
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(serial)
        .not_valid_before(now - _SKEW)
        .not_valid_after(
            now + (min(AUTHORITY_LIFE if peer else SERVING_LIFE, issuer.left(now)) if issuer else AUTHORITY_LIFE)
        )
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None if issuer else 0), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if issuer:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_name, hosts)), critical=False)
        builder = builder.add_extension(
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, *[ExtendedKeyUsageOID.CLIENT_AUTH] * peer]),
            critical=False,
        )
    return _Pair(builder.sign(signer, hashes.SHA256()), key)
