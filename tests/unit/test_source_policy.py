"""Which policy decides on an address, and what is wrong with a file of policies."""

import re

import pytest
from yarl import URL

from clubhaul.api.source import Source
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError
from clubhaul.sources.credentials import AccessError, Hosts
from clubhaul.sources.secrets import SourceSecret
from clubhaul.sources.trust import by_address
from clubhaul_cli.source_policies import read_policies
from tests.support.data import ROOT
from tests.support.signing import policy

KEY = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n"


def passes(address, *policies, mirrors=None):
    source = Source.of_image(address)
    if address.startswith(" "):
        source = Source.model_validate({"type": "HTTP", "http": {"url": address}})
    elif "://" in address or address.startswith("git@"):
        source = Source.model_validate({"type": "Git", "git": {"repository": address, "ref": {"branch": "main"}}})
    trust = by_address(list(map(SourcePolicy.model_validate, policies)), source, mirrors or {})
    return trust.passed if trust else "unmatched"


@pytest.mark.parametrize(
    ("prefix", "address"),
    [
        ("registry.example/team", "REGISTRY.example:443/team/app:1"),
        ("registry.example/team/", "registry.example./team/app"),
        ("registry.example/team/app", f"registry.example/team/app:1@sha256:{'a' * 64}"),
        ("docker.io/library/nginx", "nginx"),
        ("index.docker.io/team", "registry-1.docker.io/team/app"),
        ("127.0.0.1:5000", "127.1:05000/app"),
        ("https://git.example/team/app", "git@git.example:team/app.git"),
        ("git@git.example:team", "ssh://me@git.example:22/team/app"),
        ("git.example/2026", "git@git.example:2026/app"),
        ("git.example/team/app.git", "HTTP://git.example:80//Team/./%61pp/"),
        ("git.example/team", "https://git.example/other/../team/app"),
        ("git.example/team", " htt\tps://git.example/te\nam/app"),
        ("[::1]:8080/team", "http://[0:0::1]:8080/team/app"),
    ],
)
def test_every_spelling_is_denied(prefix, address):
    assert passes(address, policy("no", "Deny", prefix)) is False


@pytest.mark.parametrize(
    ("prefix", "address"),
    [
        ("registry.example/team", "registry.example/team-b/app"),
        ("registry.example", "registry.example.org/app"),
        ("registry.example", "registry.example:5000/app"),
        ("git.example/team", "https://git.example/Team/app"),
        ("git.example/team", "https://other.example/git.example/team"),
        ("git.example/team", "https://other.example/?@git.example/team"),
        ("git.example/team", "https://git.example/team/../other"),
        ("https://git.example", "http://git.example/app"),
        ("upload:", "http://upload/app"),
    ],
)
def test_a_lookalike_is_not_allowed(prefix, address):
    assert passes(address, policy("yes", "Allow", prefix)) == "unmatched"


@pytest.mark.parametrize("path", ["team/..%2fother", "team/..;/other", "team/%252e%252e/other", "team/..\\other"])
def test_a_path_that_servers_read_differently_is_refused(path):
    with pytest.raises(InputError, match="cannot tell where it leads"):
        passes(f"https://git.example/{path}", policy("yes", "Allow", "git.example/team"))


def test_the_longest_prefix_decides_and_the_strictest_of_equals():
    policies = [policy("no", "Deny", "", "r.example/team/old"), policy("yes", "Allow", "r.example/team")]
    assert [passes(f"r.example/{path}", *policies) for path in ("app", "team/app", "team/old")] == [False, True, False]
    signed = policy("signed", "Verify", "r.example/team/", publicKeys=[KEY])
    assert passes("r.example/team/app", *policies, signed) is None
    assert passes("r.example/team/app", signed, policy("no", "Deny", "r.example/team")) is False
    assert passes("https://r.example/team/app", signed) is False


def test_naming_the_mirror_is_no_way_round():
    mirrors, allowed = {"r.example/team": "mirror.example/copy"}, policy("yes", "Allow", "mirror.example")
    assert passes("mirror.example/copy/app", allowed, policy("no", "Deny", "r.example"), mirrors=mirrors) is False
    assert passes("mirror.example/copy/app", allowed, policy("no", "Deny", ""), mirrors=mirrors) is True


@pytest.mark.parametrize(
    ("wrong", "saying"),
    [
        (policy("p", "Deny", "r.example/app:1"), "line 8: spec.match.0: it is no host and path"),
        (policy("p", "Verify", "", publicKey=KEY), "publicKeys"),
        (policy("p", "Verify", "", publicKeys=["k8s://a/b"]), "no PEM public key"),
        (policy("p", "Allow", "", publicKeys=[KEY]), "go with the action Verify"),
        (policy("p", "Verify", "", keyless=[{"issuer": "a", "subject": "b"}]), "no trustedRoot"),
    ],
)
def test_a_policy_that_cannot_work_is_named(wrong, saying, tmp_path):
    (tmp_path / "policy.yaml").write_text(dump_yaml([wrong]))
    with pytest.raises(InputError, match=saying):
        read_policies(tmp_path)


def test_the_hosts_of_a_secret():
    hosts = Hosts("login", ("git.example", "r.example:5000", "docker.io", "[::1]"))
    for host, port in (("GIT.example.", 22), ("r.example", 5000), ("auth.docker.io", 443), ("::1", 80)):
        hosts.check(host, port)
    for refusing, host in ((hosts, "a.git.example"), (hosts, "r.example"), (Hosts("login", ()), "git.example")):
        with pytest.raises(AccessError):
            refusing.check(host, 443)


def test_the_threat_model_names_tests_that_exist():
    cited = re.findall(r"`(test_\w+\.py)`: ((?:`test_\w+`(?:, )?)+)", (ROOT / "docs/concepts/trust.md").read_text())
    assert cited
    for file, names in cited:
        (path,) = (ROOT / "tests").rglob(file)
        for name in re.findall(r"\w+", names):
            assert f"def {name}" in path.read_text(), f"{file} has no {name}"


def test_a_password_goes_in_clear_text_only_to_loopback():
    secret = SourceSecret("login", {"username": b"a", "password": b"b"}, Hosts("login", ("git.example", "127.0.0.1")))
    for url in ("https://git.example/a", "http://127.0.0.1:8080/a"):
        assert secret.login(URL(url)).password == "b"
    with pytest.raises(InputError, match="not sent over plain HTTP"):
        secret.login(URL("http://git.example/a"))
