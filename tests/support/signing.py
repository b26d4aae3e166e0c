"""Sign with the real cosign. For keyless signing, stand-ins on loopback play Sigstore's authority and its log.

The stand-ins only issue. What they issue is checked by cosign, against a trusted root that lists their keys.
"""

import base64
import hashlib
import json
import time
from datetime import UTC, datetime, timedelta

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_public_key,
)

from clubhaul.api.source_policy import SourcePolicy
from clubhaul.digests import canonical, digest
from clubhaul.kube import Ref
from clubhaul_cli.conda import conda_programs
from tests.support.programs import run

ISSUER = "https://issuer.example"
_ROOT = {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}
_CONFIG = {"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"}
_SINCE = {"start": "2020-01-01T00:00:00Z"}


def cosign_folder(major):
    return conda_programs(f"cosign-{major}", {2: "cosign=2.6", 3: "cosign=3"}[major])


def policy(name, action, *match, **spec):
    return Ref.to(SourcePolicy, name).stub() | {"spec": {"action": action, "match": list(match), **spec}}


def _b64(data):
    return base64.b64encode(data).decode()


def _cosign(major, folder, *arguments):
    return run(
        cosign_folder(major) / "cosign", *arguments, cwd=folder, env={"COSIGN_PASSWORD": "", "HOME": str(folder)}
    )


def _offline(folder, config, root):
    """Left to itself, cosign would ask Sigstore's public servers for these."""
    (folder / "config.json").write_text(json.dumps(_CONFIG | config))
    (folder / "root.json").write_text(json.dumps(root))
    return "--signing-config=config.json", "--trusted-root=root.json"


class Key:
    def __init__(self, folder, private=None):
        self.folder = folder
        if private:
            (folder / "own.pem").write_bytes(private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        _cosign(
            3,
            folder,
            *(
                ("import-key-pair", "--key=own.pem", "--output-key-prefix=cosign")
                if private
                else ("generate-key-pair",)
            ),
        )
        self.public = (folder / "cosign.pub").read_text()
        self.name = f"the key {digest(base64.b64decode(self.public.split('-----')[2]))}"

    def sign(self, major, *arguments):
        options = ("--tlog-upload=false",) if major == 2 else _offline(self.folder, {}, _ROOT)
        _cosign(major, self.folder, "sign", "--yes", "--key=cosign.key", *options, *arguments)

    def attest(self, image):
        (self.folder / "predicate.json").write_text('{"scanned": true}')
        options = ("--key=cosign.key", "--predicate=predicate.json", *_offline(self.folder, {}, _ROOT))
        _cosign(3, self.folder, "attest", "--yes", *options, image)


class Sigstore:
    def __init__(self, servers, folder):
        self.folder, self.url = folder, f"http://{servers.serve(self._answer)}"
        self._authority, self._log = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        self._name = x509.Name.from_rfc4514_string("CN=authority")
        self._certificate = self._issue(
            self._name, self._authority.public_key(), (x509.BasicConstraints(True, 0), True)
        )
        log_key = self._log.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self._log_id = hashlib.sha256(log_key).digest()
        key = {"rawBytes": _b64(log_key), "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": _SINCE}
        log = {
            "baseUrl": self.url,
            "hashAlgorithm": "SHA2_256",
            "publicKey": key,
            "logId": {"keyId": _b64(self._log_id)},
        }
        chain = {"certificates": [{"rawBytes": _b64(self._certificate.public_bytes(Encoding.DER))}]}
        authority = {"uri": self.url, "certChain": chain, "validFor": _SINCE}
        self.root = _ROOT | {"tlogs": [log], "certificateAuthorities": [authority]}

    def sign(self, major, subject, image):
        claims = {"iss": ISSUER, "sub": subject, "email": subject, "email_verified": True}
        parts = (canonical({"alg": "RS256"}), canonical(claims), b"unchecked")
        token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        service = [{"url": self.url, "majorApiVersion": 1, "validFor": _SINCE, "operator": "test"}]
        config = {"caUrls": service, "rekorTlogUrls": service, "rekorTlogConfig": {"selector": "ANY"}}
        options = _offline(self.folder, config, self.root)
        if major == 2:
            options = (f"--fulcio-url={self.url}", f"--rekor-url={self.url}", "--insecure-skip-verify", options[1])
        _cosign(major, self.folder, "sign", "--yes", f"--identity-token={token}", *options, image)

    def _issue(self, name, key, *extensions):
        start = datetime.now(UTC) - timedelta(minutes=1)
        builder = x509.CertificateBuilder(
            self._name, name, key, x509.random_serial_number(), start, start + timedelta(hours=1)
        )
        for extension, critical in extensions:
            builder = builder.add_extension(extension, critical)
        return builder.sign(self._authority, hashes.SHA256())

    async def _answer(self, request):
        body = json.loads(await request.content.read())
        if request.path.endswith("/log/entries"):
            return self._record(body)
        token = request.headers["Authorization"].split(".")[1]
        claims = json.loads(base64.urlsafe_b64decode(token + "=="))
        old = request.path.startswith("/api/v1")
        key = (
            base64.b64decode(body["publicKey"]["content"])
            if old
            else body["publicKeyRequest"]["publicKey"]["content"].encode()
        )
        leaf = self._issue(
            x509.Name([]),
            load_pem_public_key(key),
            (x509.SubjectAlternativeName([x509.RFC822Name(claims["email"])]), True),
            (x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]), False),
            (x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1"), claims["iss"].encode()), False),
        )
        chain = [each.public_bytes(Encoding.PEM).decode() for each in (leaf, self._certificate)]
        if old:
            return web.Response(status=201, text="".join(chain))
        return web.json_response({"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}})

    def _record(self, entry):
        """Each entry is the one leaf of a tree of its own."""
        if entry["kind"] == "dsse":
            text, (verifier,) = (proposed := entry["spec"]["proposedContent"])["envelope"], proposed["verifiers"]
            envelope = json.loads(text)
            hashed = {"envelopeHash": text.encode(), "payloadHash": base64.b64decode(envelope["payload"])}
            entry["spec"] = {
                k: {"algorithm": "sha256", "value": hashlib.sha256(v).hexdigest()} for k, v in hashed.items()
            }
            entry["spec"]["signatures"] = [{"signature": envelope["signatures"][0]["sig"], "verifier": verifier}]
        body = canonical(entry)
        leaf = hashlib.sha256(b"\0" + body).digest()
        promised = {"body": _b64(body), "integratedTime": int(time.time()), "logID": self._log_id.hex(), "logIndex": 0}
        note = f"log - 1\n1\n{_b64(leaf)}\n"
        checkpoint = f"{note}\n\u2014 log {_b64(self._log_id[:4] + self._signed(note.encode()))}\n"
        proof = {"checkpoint": checkpoint, "hashes": [], "logIndex": 0, "rootHash": leaf.hex(), "treeSize": 1}
        verification = {"signedEntryTimestamp": _b64(self._signed(canonical(promised))), "inclusionProof": proof}
        answer = {leaf.hex(): promised | {"verification": verification}}
        return web.json_response(answer, status=201, headers={"ETag": leaf.hex()})

    def _signed(self, data):
        return self._log.sign(data, ec.ECDSA(hashes.SHA256()))
