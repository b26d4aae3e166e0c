"""The UI over the stored export, in a real browser. CLUBHAUL_SCREENSHOTS names a folder for pictures of its pages."""

import http.client
import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.browser import chromium
from tests.support.histories import EXPORT, printing
from tests.support.programs import CLUBHAUL, clubhaul


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with printing(tmp_path_factory.mktemp("ui"), CLUBHAUL, "ui", "--from", EXPORT, env={}) as lines:
        yield lines(1)[0]


def fetch(url, path="/", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers
    finally:
        connection.close()


def test_the_pages_in_a_browser(url, tmp_path):
    pictures, asked, errors = Path(os.environ.get("CLUBHAUL_SCREENSHOTS", tmp_path)), [], []
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1100, "height": 760})
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: errors.append(message.text))

        def texts(selector):
            return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]

        def versions(kind):
            return [node.get_attribute("data-version") for node in page.locator(f".node.{kind}").all()]

        page.goto(url)
        page.screenshot(path=pictures / "overview.png")
        rows = [" ".join(text.split()) for text in page.locator("tbody tr").all_inner_texts()]
        assert "lantern lantern 1.2.1 — running" in rows
        assert any(row.startswith("sextant") and "refused" in row and "no catalog has" in row for row in rows)
        assert texts(".timeline .badge").count("failed") == 2

        page.get_by_role("link", name="lantern").first.click()
        page.screenshot(path=pictures / "extension.png")
        assert (versions("chosen"), versions("rejected"), versions("failed")) == (["1.2.1"], ["2.0.0"], ["1.2.0"])
        assert texts(".edge.taken title") == ["1.0.0 to 1.1.0", "1.1.0 to 1.2.1"]

        page.get_by_role("link", name="why").first.click()
        page.screenshot(path=pictures / "decision.png", full_page=True)
        assert texts("dd .badge") == ["same"]
        assert "the wanted range is 1.x" in texts(".reasons")[0]
        assert {"catalog.published", "pivot.completed"} <= set(texts("td"))

        page.goto(f"{url}extensions/keel")
        assert "<script>document.title=2</script>" in texts(".reasons")[0]
        assert (page.title(), page.locator("img, script, b").count()) == ("keel · Clubhaul", 0)
    assert [address for address in asked if not address.startswith(url)] == []
    assert errors == []


@pytest.mark.parametrize("host", ["rebound.example", "127.0.0.1.example", "localhost@rebound.example", ""])
def test_another_host_header_is_refused(url, host):
    status, text, _ = fetch(url, Host=host)
    assert status == 403
    assert "lantern" not in text


def test_it_is_read_only_and_allows_no_script(url):
    assert urlsplit(url).hostname == "127.0.0.1"
    assert fetch(url, method="POST")[0] == 405
    assert "default-src 'none'" in fetch(url, Host="localhost:9")[2]["Content-Security-Policy"]
    for section in ("extensions", "decisions"):
        status, text, _ = fetch(url, f"/{section}/%3Ci%3E")
        assert (status, "&lt;i&gt;" in text, "<i>" in text) == (404, True, False)


def test_a_port_in_use(url):
    assert "is taken" in clubhaul("ui", "--from", EXPORT, "--port", urlsplit(url).port, expect=2).stderr
