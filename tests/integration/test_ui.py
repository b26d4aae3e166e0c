"""The UI over the stored export, in a real browser."""

import asyncio
import http.client
import json
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import product
from urllib.parse import urljoin, urlsplit

import nats
import pytest

from tests.support.browser import assert_legible, chromium, marks, texts
from tests.support.histories import EXPORT, SIGNED_EXPORT, Copy, nats_server, printing, stored
from tests.support.programs import CLUBHAUL, clubhaul
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with printing(tmp_path_factory.mktemp("ui"), CLUBHAUL, "ui", "--from", EXPORT, env={}) as lines:
        yield lines(1)[0]


def fetch(url, path="/", method="GET", **headers):
    path += ("&" if "?" in path else "?") + urlsplit(url).query
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers
    finally:
        connection.close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, url):
    """It may load nothing from elsewhere, and break no rule of its own policy."""
    asked, errors = [], []
    with browser.new_context(base_url=url, permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(url)
        yield page
    assert [address for address in asked if not address.startswith(urljoin(url, "/"))] == []
    assert [error for error in errors if not re.search("status of 40[04]", error)] == []


def test_from_what_needs_a_person_to_the_reasons_of_a_decision(page):
    page.goto("/")
    assert texts(page, ".cards h3") == ["failure sextant"]
    assert "lantern lantern 1.2.1 running" in texts(page, "tbody tr")
    assert "Live" not in texts(page, "header")[0]

    page.get_by_role("link", name="lantern").first.click()
    ran = {"1.0.0": "passed", "1.1.0": "passed", "1.2.0": "failed", "1.2.1": "installed", "2.0.0": "rejected"}
    assert marks(page) == ran
    assert page.locator(".edge.taken title").all_text_contents() == ["1.0.0 to 1.1.0", "1.1.0 to 1.2.1"]
    assert page.locator(".edge.planned").count() == 0

    page.get_by_role("link", name="why").first.click()
    assert texts(page, "dd .badge") == ["same"]
    assert "the wanted range is 1.x" in texts(page, ".reasons")[0]
    assert {"catalog.published", "pivot.completed"} <= set(texts(page, ".timeline .badge"))


@pytest.mark.parametrize("path", ["/extensions/keel", "/catalog/harbour/keel"])
def test_markup_from_a_catalog_stays_text(page, path):
    page.goto(path)
    assert "<script>document.title=2</script>" in texts(page, "main")[0]
    assert (page.title(), page.locator("main :is(img:not(.icon), script)").count()) == ("keel · Clubhaul", 0)


@pytest.mark.slow
def test_the_keyboard_reaches_a_filter_whose_address_can_be_shared(page):
    page.goto("/history")
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    for words in ("buoy", "", "pivot.f"):
        page.keyboard.type(words)
        page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert texts(page, ".timeline .badge") == ["pivot.failed"]
    page.get_by_role("button", name="Copy").press("Enter")
    page.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert "buoy 1.0.0 -> 1.1.0" in clubhaul(*shlex.split(copied)[1:]).stdout

    page.goto(page.get_by_role("link", name="Link to these events").get_attribute("href"))
    assert texts(page, ".timeline .badge") == ["pivot.failed"]
    page.locator("a.when").click()
    assert "buoy buoy 1.0.0 1.1.0 its pivot failed failed" in texts(page, "tbody tr")


def test_a_past_view_keeps_its_time_and_a_slip_keeps_the_form(page, url):
    page.goto("/?at=2026-12-25T14:27:1Z")
    assert "is not a time" in texts(page, "main")[0]
    page.get_by_label("As they were at").fill("2026-12-25T14:27:12Z")
    page.get_by_role("button", name="Show").click()
    page.locator("td").get_by_role("link", name="lantern").click()
    assert (marks(page)["1.1.0"], marks(page)["1.2.0"]) == ("installed", "failed")
    page.locator("dd").get_by_role("link", name="lantern").click()
    assert "1.2.1" not in texts(page, ".node .version")
    page.get_by_role("link", name="History", exact=True).click()
    assert page.get_by_role("textbox", name="Until").input_value() == "2026-12-25T14:27:12Z"
    page.get_by_role("link", name="Back to the present").click()
    assert "lantern lantern 1.2.1 running" in texts(page, "tbody tr")

    for query in ("until=2026-12-25", "since=10m"):
        assert page.goto(f"/history/?{query}").status == 200
        assert len(texts(page, ".timeline > li")) == 50
    assert fetch(url, "//example.com/")[2]["Location"].startswith("/example.com?")


def test_the_catalog_is_searched_and_shows_each_version(page):
    page.goto("/catalog?q=comp")
    assert texts(page, ".tiles li") == ["compass 2.0.0 · harbour installed: 1.1.0"]
    page.get_by_role("link", name="compass").click()
    assert marks(page) == {"2.0.0": "shown", "1.1.0": "installed"}
    page.locator(".graph").get_by_role("link", name="1.1.0").click()
    assert "Kubernetes from 1.30.0" in texts(page, "main")[0]


@pytest.mark.parametrize(
    ("name", "path", "status"),
    [
        ("today", "/", 200),
        pytest.param("past", "/?at=2026-12-25T14:27:12Z", 200, marks=pytest.mark.slow),
        ("extension", "/extensions/lantern", 200),
        pytest.param("decision", "/decisions/lantern", 200, marks=pytest.mark.slow),
        pytest.param("history", "/history", 200, marks=pytest.mark.slow),
        pytest.param("verification", "/verification", 200, marks=pytest.mark.slow),
        pytest.param("catalog", "/catalog", 200, marks=pytest.mark.slow),
        pytest.param("package", "/catalog/harbour/keel", 200, marks=pytest.mark.slow),
        pytest.param("fleet", "/fleet", 200, marks=pytest.mark.slow),
        ("unknown", "/no/such/page", 404),
    ],
)
def test_every_page_is_legible_and_leads_on(page, name, path, status):
    assert page.goto(path).status == status
    assert texts(page, "header nav a") == ["Today", "Catalog", "Fleet", "History"]
    assert_legible(page, name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "flaw"), [("width: 1ch", "cramped"), ("color: #777", "faint"), ("width: 99em", "sideways")]
)
def test_an_illegible_page_would_be_noticed(page, style, flaw):
    page.goto("/verification")
    page.locator("main p").first.evaluate("(line, style) => { line.style = style }", style)
    with pytest.raises(AssertionError, match=flaw):
        assert_legible(page, "spoilt")


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/extensions/lantren", "Did you mean lantern?"),
        ("/catalog/harbour/lantren", "Did you mean lantern?"),
        ("/catalog/harbour/lantern?channel=x", "Choose from stable"),
        ("/catalog/harbour/lantern?version=%3E%3E", "range"),
        ("/catalog?page=x", "is not a number"),
        ("/catalog?page=99&q=%ff", "No package matches"),
        ("/?at=then", "is not a time"),
        ("/?at=0001-01-01", "cannot tell what ran before"),
        ("/history?type=nothing", "Type &#39;nothing&#39; is no event type"),
        ("/history?since=1h&until=2h", "Since is later than Until"),
        ("/extensions/lantern?at=2001-01-01", "There was no extension lantern"),
        ("/events/999", "has no event 999"),
        ("/?context=other", "was not started with the context"),
        ("/history?before=-1", "is not a number"),
        ("/history?extension=%ff%00&until=9999-12-31", "No events match"),
        ("/decisions/%ff%00", "No decision has"),
    ],
)
def test_a_bad_address_is_explained(url, path, said):
    status, text, _ = fetch(url, path)
    assert (status in (200, 400, 404), said in text) == (True, True), text


@contextmanager
def showing(browser, folder, export, *options):
    with (
        printing(folder, CLUBHAUL, "ui", "--from", export, *options, env={}) as lines,
        browser.new_page(base_url=lines(1)[0]) as page,
    ):
        page.goto(lines(1)[0])
        yield page


def test_a_forged_event_is_marked_wherever_it_is_shown(browser, tmp_path):
    with ThreadPoolExecutor() as pool:
        history = pool.submit(Copy.of, SIGNED_EXPORT).result()
        history.find("resolution.decided", "lantern")[-1]["data"]["explanation"] = "The auditor asked for it."
        history.log.append(history.find("pivot.completed", "buoy")[0] | {"id": "made-up"})
        export = pool.submit(history.save, tmp_path / "forged.zip").result()
    findings = json.loads(clubhaul("audit", "verify", "--from", export, "-o", "json", expect=1).stdout)["findings"]
    with showing(browser, tmp_path, export, *(f"--accept={finding['id']}" for finding in findings)) as page:
        assert texts(page, ".seal") == ["history has accepted faults"]
        page.goto("/history")
        assert texts(page, ".flag") == ["unsigned", "changed"]
        assert_legible(page, "forged-history")
        page.locator(".seal").click()
        assert "No fault" not in texts(page, "main")[0]
        page.locator("tr", has_text="does not match its id").get_by_role("link").click()
        assert texts(page, ".banner strong") == ["Do not believe this event."]
        assert_legible(page, "forged-event")
        page.get_by_role("link", name="why").click()
        assert (texts(page, ".banner strong"), texts(page, "dd .badge")) == (
            ["Do not believe this event."],
            ["unreplayable"],
        )
        assert "changed The auditor asked for it." in texts(page, '[data-key="Reasons"]')[0]
        page.goto("/extensions/lantern")
        assert texts(page, '[data-key="Why"] .flag') == ["changed"]


def crash(nats_url):
    """Store an event as the applier would. It takes a thread, since the browser holds this one's event loop."""

    async def publish(event):
        async with await nats.connect(nats_url) as client:
            await client.jetstream().publish(*stored(event))

    def work():
        event = Copy.of().find("pivot.completed", "lantern")[-1]
        event |= {"id": "crash", "type": "dev.clubhaul.extension.unhealthy.v1", "time": datetime.now(UTC).isoformat()}
        event["data"] |= {"reason": "Crashing", "blame": "Bundle", "message": "Its pod keeps crashing."}
        asyncio.run(publish(event))

    with ThreadPoolExecutor() as pool:
        pool.submit(work).result()


def test_a_live_page_without_a_cluster_is_never_green_and_keeps_the_readers_place(browser, tmp_path):
    with ExitStack() as servers, ExitStack() as ui, browser.new_page(viewport={"width": 900, "height": 400}) as page:
        nats_url = f"nats://{servers.enter_context(nats_server(tmp_path / 'nats'))}"
        env = {"CLUBHAUL_NATS_URL": nats_url, "KUBECONFIG": os.devnull}
        clubhaul("audit", "import", EXPORT, env=env)
        url = ui.enter_context(printing(tmp_path, CLUBHAUL, "ui", env=env))(1)[0]

        def comes(selector, words):
            def updated():
                page.clock.fast_forward(5000)
                return any(words in text for text in texts(page, selector))

            eventually(updated, describe=lambda: texts(page, "body"))

        page.clock.install()
        page.goto(url.replace("/?", "/extensions/lantern?"))
        assert texts(page, ".banner strong") == ["The history could not be verified.", "The cluster cannot be read."]
        assert (texts(page, ".seal"), "forged" in texts(page, "body")[0]) == (["history not verified"], False)
        assert "could not be verified" in clubhaul("audit", "verify", env=env, expect=1).stdout
        assert (texts(page, "dd .badge"), texts(page, ".source")[0][:4]) == (["unknown"], "Live")
        (link := page.locator('.timeline [data-key="18"] a.id')).focus()
        place = link.bounding_box()["y"]
        crash(nats_url)
        comes("dd .badge.bad", "unhealthy")
        assert link.evaluate("link => link === document.activeElement")
        assert link.bounding_box()["y"] == pytest.approx(place, abs=2)

        page.goto(url)
        assert "lantern lantern 1.2.1 unhealthy" in texts(page, "tbody tr")
        assert page.locator(".good").count() == 0
        page.get_by_label("As they were at").fill("2")
        servers.close()
        comes(".banner", "The history cannot be read.")
        assert page.get_by_label("As they were at").input_value() == "2"
        ui.close()
        page.clock.fast_forward(5000)
        page.get_by_text("This page is out of date").wait_for()
        assert "Live" not in texts(page, ".source")[0]


@pytest.mark.parametrize("host", ["rebound.example", "127.0.0.1.example", "localhost@rebound.example", ""])
def test_another_host_header_is_refused(url, host):
    status, text, _ = fetch(url, Host=host)
    assert status == 403
    assert "lantern" not in text


def test_nothing_is_served_without_the_printed_token(url, page):
    bare = urljoin(url, "/")
    for address, path in product((bare, f"{bare}?token=guess", f"{bare}?token=%C3%A9"), ("/", "/history", "/page.js")):
        status, text, headers = fetch(address, path)
        assert (status, "lantern" in text, "Set-Cookie" in headers) == (403, False, False)
    assert (page.url, page.reload().status) == (bare, 200)


def test_it_is_read_only_and_allows_only_its_own_script(url):
    assert urlsplit(url).hostname == "127.0.0.1"
    assert fetch(url, method="POST")[0] == 405
    policy = fetch(url, Host="localhost:9")[2]["Content-Security-Policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'"} <= set(policy)
    assert "sandbox" in fetch(url, f"/icons/sha256:{'0' * 64}/keel")[2]["Content-Security-Policy"]
    for section in ("extensions", "decisions"):
        status, text, _ = fetch(url, f"/{section}/%3Ci%3E")
        assert (status, "&lt;i&gt;" in text, "<i>" in text) == (404, True, False)


def test_a_port_in_use(url):
    assert "is taken" in clubhaul("ui", "--from", EXPORT, "--port", urlsplit(url).port, expect=2).stderr
