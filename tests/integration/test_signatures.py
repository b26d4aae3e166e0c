"""Signatures by the real cosign 2 and 3, judged by `source check` and carried by `catalog mirror`."""

import asyncio
import json
import os
import uuid

import aiohttp
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_private_key

from clubhaul.api.source_policy import SourcePolicySpec
from clubhaul.digests import canonical, digest
from clubhaul.documents import dump_yaml
from clubhaul.sources.images import Images
from clubhaul.sources.oci import MANIFEST, MANIFEST_TYPES
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.signatures import Signature, key_that_signed
from clubhaul_dev.programs import find_programs
from tests.support.curation import chain, package, save
from tests.support.mirrors import plain_registry
from tests.support.programs import clubhaul, run
from tests.support.signing import ISSUER, Key, Sigstore, cosign_folder, policy
from tests.support.source_servers import _certificate, running_servers
from tests.support.sources import write

ACCEPT = ", ".join(MANIFEST_TYPES)
SUBJECT = "releases@team.example"


@pytest.fixture(scope="module")
def near(tmp_path_factory):
    with plain_registry(tmp_path_factory.mktemp("near")) as address:
        yield address


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return Key(tmp_path_factory.mktemp("key"))


def crane(*arguments, **options):
    return run(find_programs()["crane"], *arguments, **options).stdout.strip()


def image(registry, folder):
    name = uuid.uuid4().hex

    async def push():
        async with Images(SourceSettings()) as images:
            return await images.push(write(folder / name, {"a": name}), ["a"], f"{registry}/team/{name}:1")

    return asyncio.run(push())


def check(folder, spec, *images, verifier=3, mirrors=""):
    (folder / "policy.yaml").write_text(dump_yaml([policy("signed", "Verify", "", **spec)]))
    env = {"PATH": f"{cosign_folder(verifier)}:{os.environ['PATH']}", "CLUBHAUL_REGISTRY_MIRRORS": mirrors}
    done = clubhaul("source", "check", folder / "policy.yaml", *images, "-o", "json", env=env, expect=None)
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["ok"] else 1), result
    return [found["signers"] or found["message"] for found in result["sources"]]


def with_crane():
    return {"PATH": f"{find_programs()['crane'].parent}:{os.environ['PATH']}"}


def mirror(*arguments):
    return json.loads(clubhaul("catalog", "mirror", *arguments, "-o", "json", env=with_crane()).stdout)


def catalog(folder, images):
    blobs = package("app", stable=chain("app", *(f"1.{n}.0" for n in range(len(images)))))
    for blob, ref in zip((blob for blob in blobs if blob["schema"] == "olm.bundle"), images, strict=True):
        blob["image"] = ref
    return save(folder / "catalog.json", blobs)


def test_keyless_signatures_of_both_versions(near, tmp_path):
    with running_servers(tmp_path) as servers:
        ours, other = Sigstore(servers, tmp_path), Sigstore(servers, tmp_path)
        images = [image(near, tmp_path) for _ in range(6)]
        for major, (good, stranger, foreign) in ((2, images[:3]), (3, images[3:])):
            ours.sign(major, SUBJECT, good)
            ours.sign(major, "other@team.example", stranger)
            other.sign(major, SUBJECT, foreign)
    spec = {"keyless": [{"issuer": ISSUER, "subject": SUBJECT}], "trustedRoot": json.dumps(ours.root)}
    for verifier in (2, 3):
        said = check(tmp_path, spec, *images, verifier=verifier)
        assert said[0] == said[3] == [f"{SUBJECT} of {ISSUER}"]
        assert all("no signature is by a key or an identity" in said[n] for n in (1, 2, 4, 5))
    others = [
        spec | {"keyless": [{"issuer": "https://other.example", "subject": SUBJECT}]},
        spec | {"trustedRoot": json.dumps(ours.root | {"tlogs": other.root["tlogs"]})},
        # The stand-in's certificates are in no certificate log.
        spec | {"trustedRoot": json.dumps(ours.root | {"ctlogs": other.root["tlogs"]})},
    ]
    for stricter in others:
        assert all("refuses" in said for said in check(tmp_path, stricter, images[0], images[3]))


@pytest.mark.slow
def test_an_attestation_is_no_signature_and_one_key_of_several_is_enough(near, key, tmp_path):
    attested, signed = image(near, tmp_path), image(near, tmp_path)
    key.attest(attested)
    (other := Key(tmp_path)).sign(2, signed)
    key.sign(3, signed)
    spare = Key(write(tmp_path / "spare", {"a": ""}))
    said = check(tmp_path, {"publicKeys": [spare.public, key.public]}, attested, signed, verifier=2)
    assert "it has no signature" in said[0]
    assert said[1] == [key.name]
    assert check(tmp_path, {"publicKeys": [other.public.replace("\n", " ")]}, signed) == [[other.name]]


@pytest.mark.slow
def test_signatures_and_referrers_cross_in_parcels_and_survive_pruning(near, key, tmp_path):
    old, new, late = images = [image(near, tmp_path) for _ in range(3)]
    key.sign(2, old)
    key.sign(3, new)
    key.attest(new)
    source, spec = catalog(tmp_path, images), {"publicKeys": [key.public]}
    first, second = (f"oci:{tmp_path / name}" for name in ("first", "second"))
    with plain_registry(tmp_path / "far") as far:
        assert {i["image"]: i.get("attached", 0) for i in mirror(source, first)["images"]} == {old: 1, new: 2, late: 0}
        ((origin, there),) = mirror(first, far)["mirrors"].items()
        said = check(tmp_path, spec, *images, mirrors=f"{origin}={there}")
        assert said[:2] == [[key.name]] * 2
        assert "it has no signature" in said[2]

        # The far side signs too, and a signature comes later than its image.
        (theirs := Key(tmp_path)).sign(2, old.replace(origin, there))
        key.sign(3, late)
        assert {i["outcome"] for i in mirror(source, second, "--since", first)["images"]} == {"earlier"}
        mirror(second, far)
        clubhaul("mirror", "prune", far, "--keep", source, "--yes", env=with_crane())
        assert check(tmp_path, spec, *images, mirrors=f"{origin}={there}") == [[key.name]] * 3
        assert check(tmp_path, {"publicKeys": [theirs.public]}, old, mirrors=f"{origin}={there}") == [[theirs.name]]
        name, digest = new.replace(origin, there).split("@")
        assert len(json.loads(crane("manifest", f"{name}:{digest.replace(':', '-')}"))["manifests"]) == 2

    attached = json.loads((tmp_path / "second/clubhaul.json").read_text())["attached"]
    (tmp_path / "second/blobs" / min(attached.values()).replace(":", "/")).unlink()
    assert "missing" in clubhaul("mirror", "verify", second, expect=1).stdout


@pytest.mark.slow
def test_a_registry_with_the_referrers_api(near, key, tmp_path):
    """No real one is at hand, so a stand-in answers that API from the registry's tag, and hides the tag."""
    signed = image(near, tmp_path)
    key.sign(3, signed)

    async def answer(request):
        if "/manifests/sha256-" in request.path:
            return web.Response(status=404)
        path = request.path.replace("/referrers/sha256:", "/manifests/sha256-")
        async with aiohttp.request(request.method, f"http://{near}{path}", headers={"Accept": ACCEPT}) as got:
            headers = {name: got.headers.get(name, "") for name in ("Content-Type", "Docker-Content-Digest")}
            return web.Response(status=got.status, headers=headers, body=await got.read())

    with running_servers(tmp_path) as servers, plain_registry(tmp_path / "far") as far:
        signed = signed.replace(near, servers.serve(answer))
        assert check(tmp_path, {"publicKeys": [key.public]}, signed) == [[key.name]]
        ((origin, there),) = mirror(catalog(tmp_path, [signed]), far)["mirrors"].items()
        assert check(tmp_path, {"publicKeys": [key.public]}, signed, mirrors=f"{origin}={there}") == [[key.name]]


@pytest.mark.parametrize(
    "private",
    [
        pytest.param(lambda: ec.generate_private_key(ec.SECP384R1()), id="P-384"),
        pytest.param(lambda: ec.generate_private_key(ec.SECP521R1()), id="P-521", marks=pytest.mark.slow),
        pytest.param(lambda: rsa.generate_private_key(65537, 3072), id="RSA", marks=pytest.mark.slow),
    ],
)
def test_other_kinds_of_key(near, key, tmp_path, private):
    own, images = Key(tmp_path, private()), [image(near, tmp_path) for _ in range(3)]
    for signer, major, signed in zip((own, own, key), (2, 3, 3), images, strict=True):
        signer.sign(major, signed)
    *said, refusal = check(tmp_path, {"publicKeys": [own.public]}, *images)
    assert said == [[own.name]] * 2
    assert "no signature is by a key" in refusal


@pytest.mark.parametrize(
    ("private", "scheme"),
    [(ed25519.Ed25519PrivateKey.generate(), ()), (ec.generate_private_key(ec.SECP256R1()), (ec.ECDSA(SHA256()),))],
    ids=["Ed25519", "P-256"],
)
def test_a_key_vouches_only_for_the_bytes_that_it_signed(private, scheme):
    pem = private.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    spec, value = SourcePolicySpec(match=[""], action="Verify", public_keys=[pem]), private.sign(b"one", *scheme)
    assert key_that_signed(spec, Signature({}, (), b"one", value))
    assert not key_that_signed(spec, Signature({}, (), b"other", value))
    assert not key_that_signed(spec, Signature({}, (), b"one", b""))


def test_a_signature_by_a_key_may_carry_a_certificate(near, key, tmp_path):
    _certificate(tmp_path)
    own = Key(tmp_path, load_pem_private_key((tmp_path / "tls.key").read_bytes(), None))
    own.sign(2, "--certificate=tls.crt", signed := image(near, tmp_path))
    assert check(tmp_path, {"publicKeys": [own.public]}, signed) == [[own.name]]
    assert "no signature is by a key" in check(tmp_path, {"publicKeys": [key.public]}, signed)[0]


def test_later_referrers_do_not_bury_a_signature(near, key, tmp_path):
    key.sign(3, signed := image(near, tmp_path))
    key.attest(signed)
    name, subject = signed.split("@")
    index = json.loads(crane("manifest", f"{name}:{(tag := subject.replace(':', '-'))}"))
    attestation = json.loads(crane("manifest", f"{name}@{(listed := index['manifests'][-1])['digest']}"))

    async def attest_daily():
        async with Images(SourceSettings()) as images, images.repository(signed, "pull,push") as repository:
            for day in range(40):
                data = canonical(attestation | {"annotations": {"day": str(day)}})
                await repository.put_manifest(digest(data), MANIFEST, data)
                index["manifests"].append(listed | {"digest": digest(data), "size": len(data)})
            await repository.put_manifest(tag, index["mediaType"], canonical(index))

    asyncio.run(attest_daily())
    assert check(tmp_path, {"publicKeys": [key.public]}, signed) == [[key.name]]
