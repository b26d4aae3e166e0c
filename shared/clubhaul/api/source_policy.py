"""SourcePolicy: where catalogs and bundles may come from, and who must have signed them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from clubhaul.api.conditions import ConditionUpdate
from clubhaul.api.model import AGE, Column, Model, Resource, rules

TRUSTED = "Trusted"
# A wildcard, a tag or a query would match nothing, and so would deny nothing.
_PREFIX = (
    r"^(|(configmap|upload):[a-z0-9.-]*|"
    r"([a-z]+://)?([A-Za-z0-9_.-]+@)?([A-Za-z0-9][A-Za-z0-9_.-]*|\[[0-9a-fA-F:.]+\])(:[A-Za-z0-9_.~-]+)?(/[^\s*?#:@]*)?)$"
)
_PUBLIC_KEY = r"^\s*-----BEGIN PUBLIC KEY-----[A-Za-z0-9+/=\s]+-----END PUBLIC KEY-----\s*$"
Prefix = Annotated[str, Field(max_length=1000, pattern=_PREFIX)]
PublicKey = Annotated[str, Field(max_length=8192, pattern=_PUBLIC_KEY)]
Claim = Annotated[str, Field(min_length=1, max_length=1000)]


class Identity(Model):
    issuer: Claim
    """The OIDC issuer in the signer's certificate, exactly."""
    subject: Claim
    """The address or URI in that certificate, exactly."""


class SourcePolicySpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "(self.action == 'Verify') == (has(self.publicKeys) || has(self.keyless))",
                "set publicKeys or keyless when, and only when, action is Verify",
            )
        )
    )

    match: Annotated[list[Prefix], Field(min_length=1, max_length=256)]
    """Prefixes of addresses, in whole path segments and before mirrors. The empty one matches every source."""
    action: Literal["Allow", "Deny", "Verify"]
    """Verify admits only images that are signed by `publicKeys` or `keyless`."""
    public_keys: Annotated[list[PublicKey], Field(min_length=1, max_length=16)] | None = None
    """A cosign signature by any one of these keys, or of the keyless identities, is enough."""
    keyless: Annotated[list[Identity], Field(min_length=1, max_length=16)] | None = None
    trusted_root: Annotated[str, Field(max_length=262144)] | None = None
    """Sigstore's trusted_root.json, or that of your own instance. No keyless signature passes without it."""


class SourcePolicy(Resource):
    """Allows, denies or verifies the sources of catalogs and bundles. The longest matching prefix decides."""

    PLURAL = "sourcepolicies"
    COLUMNS = [Column(name="Action", json_path=".spec.action"), Column(name="Match", json_path=".spec.match"), AGE]

    spec: SourcePolicySpec


class Trust(Model):
    """What the SourcePolicies that match a source say of it."""

    passed: bool | None = None
    """Absent while the signatures cannot be read."""
    policies: list[str]
    signers: list[str] | None = None
    """The keys, by their SHA-256, or the keyless identities that were verified."""
    message: str
    checked: str
    """A digest of the policies and the content. While it stays the same, what passed is not checked again."""


def trusted(trust: Trust | None) -> list[ConditionUpdate]:
    """The condition, which is absent where no policy matches."""
    if trust is None:
        return []
    reason = {True: "Verified" if trust.signers else "Allowed", False: "Refused", None: "Unchecked"}[trust.passed]
    return [(TRUSTED, trust.passed, reason, trust.message)]


def signed_by(signers: list[str] | None) -> str:
    return f", signed by {' and '.join(signers)}" if signers else ""
