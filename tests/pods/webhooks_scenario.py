"""The API server calls a real pod over Clubhaul's certificates, in order: as issued, across renewals, and no more."""

import base64
import hashlib
import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from clubhaul_dev import sample
from tests.pods import images
from tests.pods.operators import write_lantern_bundle
from tests.pods.steps import install_with, processes, publish, push, team, wait_ready
from tests.support.waiting import eventually

SECRET = ("secret", "lantern-service-cert", "-n", "lantern")
AS_EDITOR = ("-n", "team", "--as=editor")


def create(cluster, name, colour, *flags, expect=0):
    lantern = {"apiVersion": "lantern.example.com/v1", "kind": "Lantern", "metadata": {"name": name}}
    wanted = json.dumps(lantern | {"spec": {"colour": colour}})
    return cluster.kubectl("create", *AS_EDITOR, *flags, "-f", "-", input=wanted, expect=expect)


def served(cluster):
    """Use all three, and return the certificates over which the webhook and the API service answered."""
    refusal = create(cluster, "dark", "black", expect=1).stderr
    assert "a lantern cannot be black" in refusal
    # Writing v2 needs a conversion, which no cache of the API server can answer.
    later = {"apiVersion": "lantern.example.com/v2", "kind": "Lantern", "metadata": {"name": "trial"}}
    tried = json.dumps(later | {"spec": {"hue": "black"}})
    assert "cannot be black" in cluster.kubectl("create", *AS_EDITOR, "-f", "-", input=tried, expect=1).stderr
    glow = cluster.kubectl("get", "--as=editor", "--raw", "/apis/glow.example.com/v1/namespaces/team/glows/one")
    return {refusal.split()[-1], json.loads(glow.stdout)["served"]}


def held(cluster):
    return {key: base64.b64decode(value) for key, value in cluster.get(*SECRET)["data"].items()}


def wait_until_served(cluster, certificate):
    """Every call on the way must succeed. A kubelet takes up to a minute and a half to update a mounted Secret."""
    eventually(lambda: served(cluster) == {hashlib.sha256(certificate).hexdigest()}, 240)


def aged(certificate, key, *, days_left):
    """The same certificate as it would be late in its life."""
    old, now = x509.load_pem_x509_certificate(certificate), datetime.now(UTC)
    times = now - timedelta(days=300), now + timedelta(days=days_left)
    builder = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), 1, *times, list(old.extensions))
    return builder.sign(load_pem_private_key(key, None), hashes.SHA256()).public_bytes(Encoding.PEM)


def store(cluster, changes):
    data = {key: base64.b64encode(value).decode() for key, value in changes.items()}
    cluster.kubectl("patch", *SECRET, "--type=merge", "--patch-file=/dev/stdin", input=json.dumps({"data": data}))


def test_admission_conversion_and_an_api_service_answer(cluster):
    images.push("lantern-server", cluster.registry, sample.controller_image("lantern", "1.0.0"))
    write_lantern_bundle(folder := cluster.folder / "bundle")
    push(cluster, "bundle", folder, sample.bundle_image("lantern", "1.0.0"))
    publish(cluster, sample.catalog_blobs("lantern", ["1.0.0"]), "1.0.0")
    team(cluster, editor="edit")
    install_with(cluster, "lantern")
    wait_ready(cluster, "lantern", "1.0.0")
    api = cluster.get("apiservice", "v1.glow.example.com")
    assert [condition["status"] for condition in api["status"]["conditions"]] == ["True"]
    assert not api["spec"].get("insecureSkipTLSVerify")
    create(cluster, "one", "red")
    assert cluster.get("lanterns.v2.lantern.example.com", "one", *AS_EDITOR)["spec"] == {"hue": "red"}
    wait_until_served(cluster, held(cluster)["tls.crt"])


def test_no_call_fails_while_the_certificate_is_renewed(cluster):
    before, running = held(cluster), processes(cluster, "lantern")
    store(cluster, {"tls.crt": (old := aged(before["tls.crt"], before["ca.key"], days_left=30))})
    eventually(lambda: served(cluster) and held(cluster)["tls.crt"] != old, 120)
    after = held(cluster)
    assert after["tls.key"] != before["tls.key"]
    assert after["ca.crt"] == before["ca.crt"]
    wait_until_served(cluster, after["tls.crt"])
    assert processes(cluster, "lantern") == running


def test_no_call_fails_while_the_authority_is_replaced(cluster):
    before = held(cluster)
    store(cluster, {"ca.crt": (old := aged(before["ca.crt"], before["ca.key"], days_left=30))})
    eventually(lambda: served(cluster) and "next-ca.key" in held(cluster), 120)
    # The successor signs once callers have had a day to learn of it, so make it older than that.
    both = held(cluster)
    successor = aged(both["ca.crt"].removeprefix(old), both["next-ca.key"], days_left=3000)
    expiring = aged(both["tls.crt"], before["ca.key"], days_left=30)
    store(cluster, {"ca.crt": old + successor, "tls.crt": expiring})
    eventually(lambda: served(cluster) and held(cluster)["tls.crt"] != expiring, 120)
    after = held(cluster)
    x509.load_pem_x509_certificate(after["tls.crt"]).verify_directly_issued_by(
        x509.load_pem_x509_certificate(successor)
    )
    wait_until_served(cluster, after["tls.crt"])


def test_uninstalling_leaves_discovery_whole_and_the_resource_readable(cluster):
    cluster.kubectl("delete", "clusterextension", "lantern", "--timeout=3m")
    assert "glow" not in cluster.kubectl("get", "apiservices").stdout
    eventually(lambda: not cluster.get("pods", "-n", "lantern")["items"], 120)
    assert cluster.get("lanterns.v1.lantern.example.com", "one", "-n", "team")["spec"] == {"colour": "red"}
    cluster.kubectl("delete", "namespace", "team", "--timeout=2m")
