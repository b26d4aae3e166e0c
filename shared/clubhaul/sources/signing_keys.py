"""Check a signature against a policy's public keys.

cosign cannot do that here: given a bundle, it refuses its own signatures by P-384 and P-521 keys.
"""

import base64
from contextlib import suppress

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.serialization import load_der_public_key

from clubhaul.api.source_policy import SourcePolicySpec
from clubhaul.digests import digest
from clubhaul.sources.signatures import Signature

# cosign 2 hashes with SHA-256 on every curve, and cosign 3 with the curve's own hash.
_CURVE_HASHES = {384: hashes.SHA384(), 521: hashes.SHA512()}


def key_that_signed(spec: SourcePolicySpec, signature: Signature) -> str:
    """Its name, or nothing."""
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
