from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from clubhaul.kube.certificates import ensure_certificate

HOSTS = ["hook.operators.svc", "hook.operators.svc.cluster.local"]
START = datetime(2030, 1, 1, tzinfo=UTC)


def verify(serving, trusting, now, host=HOSTS[0]):
    store = Store(x509.load_pem_x509_certificates(trusting["ca.crt"]))
    verifier = PolicyBuilder().store(store).time(now).build_server_verifier(x509.DNSName(host))
    verifier.verify(x509.load_pem_x509_certificate(serving["tls.crt"]), [])


def test_a_good_certificate_is_left_alone():
    data = ensure_certificate(None, HOSTS, START)
    verify(data, data, START)
    assert ensure_certificate(data, HOSTS, START + timedelta(days=200)) == data


def test_pods_and_callers_may_each_lag_a_step_for_twenty_five_years():
    data = ensure_certificate(None, HOSTS, START)
    keys, authorities = set(), set()
    for day in range(0, 25 * 365, 20):
        now = START + timedelta(days=day)
        renewed = ensure_certificate(data, HOSTS, now)
        verify(data, renewed, now)
        verify(renewed, data, now)
        assert ensure_certificate(renewed, HOSTS, now) == renewed
        data = renewed
        keys.add(data["tls.key"])
        authorities.add(data["ca.key"])
    assert len(keys) > 25
    assert len(authorities) == 3
    assert len(x509.load_pem_x509_certificates(data["ca.crt"])) <= 2


@pytest.mark.parametrize("key", ["tls.crt", "tls.key", "ca.crt", "ca.key"])
def test_a_damaged_secret_is_repaired(key):
    data = ensure_certificate(None, HOSTS, START)
    repaired = ensure_certificate(data | {key: b"junk"}, HOSTS, START)
    verify(repaired, repaired, START)
    if key != "ca.crt":
        verify(data, repaired, START)
        verify(repaired, data, START)
    later = START + timedelta(days=300)
    verify(renewed := ensure_certificate(repaired, HOSTS, later), renewed, later + timedelta(days=300))


def test_a_new_host_or_a_long_outage_gets_a_new_certificate():
    data = ensure_certificate(None, HOSTS, START)
    verify(ensure_certificate(data, ["other.operators.svc"], START), data, START, "other.operators.svc")
    later = START + timedelta(days=5000)
    verify(renewed := ensure_certificate(data, HOSTS, later), renewed, later)
