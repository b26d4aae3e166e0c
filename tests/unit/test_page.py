"""The page says nothing false, whether it speaks for an extension's status or for a history."""

import asyncio
import html
import json
import re
from datetime import datetime, timedelta
from urllib.parse import parse_qsl

import pytest
from markupsafe import Markup

from clubhaul.api.rollout import ApprovalRecord, Changes
from clubhaul.api.state import Services, reasons_of
from clubhaul.audit.signing import SigningKey, public_pem
from clubhaul.audit.verify import Criteria
from clubhaul.browse import newer_elsewhere
from clubhaul.catalog import Catalog
from clubhaul.documents import dump_yaml
from clubhaul.install.diff import PRIVILEGES, changes_between, sections_of
from clubhaul_applier.pivot.faults import Reason
from clubhaul_cli.connect.contexts import Answers
from clubhaul_cli.ui import catalog_views, fleet, rows, views
from clubhaul_cli.ui.cards import cards_of
from clubhaul_cli.ui.catalogs import icon_of
from clubhaul_cli.ui.descriptions import as_html
from clubhaul_cli.ui.live import Cluster
from clubhaul_cli.ui.reader import Reader
from clubhaul_cli.ui.rendering import Shell, render
from clubhaul_cli.ui.site import open_site
from clubhaul_dev.sample import catalog_blobs
from tests.support.histories import EXPORT, Copy
from tests.support.in_process import clubhaul
from tests.support.machine import Machine, fault

CRASH = [fault(Reason.CRASHING)]


def text(child):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", str(child))).split())


def badges(child):
    return {word: tone for tone, word in re.findall(r'class="badge (\w+)">([^<]*)', str(child))}


def marks(child):
    return dict(re.findall(r'data-key="([^"]*)" class="node (?!other)(\w+)"', str(child)))


def today(machine, **options):
    row, history = (
        rows.of_cluster(machine.extension, **options),
        {"caveats": [], "troubles": [], "changes": [], "at": ""},
    )
    cards = cards_of([row], [], Shell())
    return render(
        "today.html", cluster=Cluster([machine.extension]), then="", rows=[row], cards=cards, shell=Shell(), **history
    )


def look(history, view, criteria=None):
    """What a view of an export shows, with what every page says of the history."""

    async def read():
        async with open_site(history, None, criteria) as site:
            return views.frame(site.reader, await view(site), title="", tab="", source="", refresh=0)

    return asyncio.run(read())


def until(topic, subject, version):
    """The stored history, up to and with the first such event."""
    history = Copy.of()
    last = next(e for e in history.find(topic, subject) if f'"version": "{version}"' in json.dumps(e["data"]))
    del history.log[history.log.index(last) + 1 :]
    return history


class TestByTheCluster:
    def test_only_a_ready_operator_that_an_applier_watches_is_green(self):
        machine = Machine().install("1.0.0")
        assert badges(today(machine)) == {"ready": "good"}
        assert text(today(machine)).startswith("Nothing needs you")
        assert badges(today(machine, services=Services({"applier": "Gone."}))) == {"unknown": "plain"}

    def test_a_crash_is_red_though_an_upgrade_awaits_approval(self):
        machine = Machine().install("1.0.0").decide("1.1.0", approved=False).reconcile(faults=CRASH)
        assert badges(today(machine)) == {"unhealthy": "bad", "awaiting approval": "busy"}
        assert text(today(machine)).startswith("2 things need you unhealthy lantern")
        kinds = {version: mark.kind for version, mark in rows.of_cluster(machine.extension).marks.items()}
        assert kinds == {"1.0.0": "failed", "1.1.0": "waiting"}

    def test_a_pivot_that_crashes_is_red_before_its_deadline(self):
        machine = Machine().install("1.0.0").decide("1.1.0").reconcile(faults=CRASH)
        assert badges(today(machine)) == {"failing": "bad"}
        assert "Nothing needs you" not in text(today(machine))
        assert "clubhaul rollback lantern" in text(today(machine.wait(11).reconcile(faults=CRASH)))
        kinds = {version: mark.kind for version, mark in rows.of_cluster(machine.extension).marks.items()}
        assert kinds == {"1.0.0": "installed", "1.1.0": "failed"}

    @pytest.mark.parametrize("machine", [Machine(), Machine().install("1.0.0").edit(revisionHistoryLimit=2)])
    def test_an_undecided_extension_is_listed_and_not_green(self, machine):
        assert "undecided" in badges(today(machine))
        assert "good" not in badges(today(machine)).values()

    def test_an_approval_that_names_no_release_is_not_called_a_wait(self):
        machine = Machine().install("1.0.0", approval_problem="spec.approval names 7.0.0.")
        assert badges(today(machine)) == {"approval": "busy", "ready": "good"}

    def test_every_command_names_the_context_that_is_shown(self):
        machine = Machine().install("1.0.0").decide("1.1.0", approved=False).reconcile()
        row, shell = rows.of_cluster(machine.extension, "a b"), Shell("a b")
        history = {"approval": "", "graph": None, "doubt": None, "events": []}
        reasons = [shell.within(line) for line in reasons_of(machine.extension)]
        page = render(
            "extension.html",
            cluster=None,
            row=row,
            cards=cards_of([row], [], shell),
            reasons=reasons,
            shell=shell,
            **history,
        )
        commands = re.findall(r"<code>(clubhaul [^<]*)", page)
        assert len(commands) > 5
        assert [line for line in commands if "--context 'a b'" not in html.unescape(line)] == []

    def test_an_approval_says_what_its_permissions_allow_and_names_the_content(self):
        machine = Machine().install("1.0.0").decide("1.1.0", approved=False).reconcile()
        machine.status.pending.changes = granted({"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]})
        shown = text(today(machine))
        assert "ServiceAccount a/b, in the whole cluster: can read every Secret" in shown
        assert "clubhaul approve lantern --digest sha256:1.1.0" in shown


def test_the_fleet_tells_behind_from_absent_and_from_unknown():
    ahead, behind = Machine().install("1.10.0"), Machine().install("1.9.0").reconcile(faults=CRASH)
    read = {"a": [ahead.extension], "b": [behind.extension], "c": []}
    answers = Answers("abcd", {name: Cluster(found) for name, found in read.items()}, {"d": "It is down."})
    shown = text(fleet.compare(answers))
    assert "lantern 1.10.0 ready 1.9.0 unhealthy below 1.10.0 absent unknown" in shown
    assert "d cannot be read. It is down." in shown


def granted(*rules, role="own", namespace=None):
    metadata = {"name": "own"} | ({"namespace": namespace} if namespace else {})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1"}
    binding = {
        "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
        "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": "a", "name": "b"}],
    }
    own = {"kind": "ClusterRole", "metadata": {"name": "own"}, "rules": list(rules)}
    return changes_between([], [rbac | binding, rbac | own])


@pytest.mark.parametrize(
    ("group", "resource", "verb", "more", "said"),
    [
        ("*", "*", "*", {}, "can do anything"),
        ("*", "*", "get", {}, "can read every Secret; run commands in any pod"),
        ("", "secrets", "*", {}, "can read every Secret; write Secrets"),
        ("apps", "deployments", "patch", {}, "can run pods as any service account"),
        ("rbac.authorization.k8s.io", "clusterroles", "escalate", {}, "can give itself more permissions"),
        ("", "secrets", "get", {"resourceNames": ["one"]}, None),
        ("example.com", "secrets", "get", {}, None),
        ("", "configmaps", "*", {}, None),
    ],
)
def test_what_permissions_allow(group, resource, verb, more, said):
    changes = granted({"apiGroups": [group], "resources": [resource], "verbs": [verb]} | more)
    assert sections_of(changes).get(PRIVILEGES) == (said and [f"ServiceAccount a/b, in the whole cluster: {said}"])


def test_a_role_of_the_cluster_allows_only_where_it_is_bound():
    changes = granted(role="cluster-admin", namespace="team")
    assert sections_of(changes)[PRIVILEGES] == ["ServiceAccount a/b, in team: can do anything"]


class TestByTheHistory:
    def test_a_forged_version_is_not_vouched_for(self, tmp_path):
        history = Copy.of()
        history.find("pivot.completed", "lantern")[-1]["data"]["version"] = "9.9.9"
        export = history.save(tmp_path / "forged.zip")
        verdict = clubhaul("audit", "verify", "--from", export, expect=1).stdout.splitlines()[-1]
        for view in (views.today, lambda site: views.extension(site, "lantern")):
            shown = look(export, view)
            assert f"The history does not verify. {verdict}" in text(shown)
            assert (badges(shown)["unverified"], "running" in badges(shown)) == ("plain", False)
        assert verdict in text(look(export, views.verification))

    def test_an_unsigned_history_is_called_so_and_fails_a_key(self, tmp_path):
        assert "history is unsigned" in badges(look(EXPORT, views.today))
        (key := tmp_path / "key.pem").write_text(public_pem(SigningKey.generate().public))
        assert "history has faults" in badges(look(EXPORT, views.today, Criteria.read([key], None, None)))

    @pytest.mark.parametrize(
        ("last", "expected"),
        [
            (("pivot.failed", "lantern", "1.2.0"), {"1.0.0": "passed", "1.1.0": "installed", "1.2.0": "failed"}),
            (("pivot.started", "lantern", "1.2.0"), {"1.0.0": "passed", "1.1.0": "installed", "1.2.0": "waiting"}),
            (("pivot.proposed", "keel", "1.0.0"), {"1.0.0": "waiting"}),
        ],
    )
    def test_the_graph_tells_what_runs_from_what_was_decided(self, tmp_path, last, expected):
        export = until(*last).save(tmp_path / "part.zip")
        assert marks(look(export, lambda site: views.extension(site, last[1]))) == expected

    def test_a_crash_that_was_mended_before_its_deadline_is_still_told(self, tmp_path):
        history = Copy.of()
        history.log.remove(*history.find("pivot.failed", "lantern"))
        export = history.save(tmp_path / "mended.zip")
        trouble = text(look(export, views.today)).partition("Latest trouble")[2]
        assert "It got stuck, and a pivot to 1.2.1 took its place." in trouble.partition("Latest changes")[0]
        assert marks(look(export, lambda site: views.extension(site, "lantern")))["1.2.0"] == "failed"

    def test_a_pivot_that_0_1_0_found_stuck_is_red_before_its_deadline(self, tmp_path):
        history = Copy.of()
        history.log.remove(*history.find("pivot.failed", "lantern"))
        stuck = next(e for e in history.find("resolution.decided", "lantern") if '"stuck": true' in json.dumps(e))
        shown = look(history.save(tmp_path / "stuck.zip"), lambda site: views.extension(site, "lantern", stuck["time"]))
        assert (badges(shown)["stuck"], marks(shown)["1.2.0"]) == ("bad", "failed")

    def test_a_catalog_is_failing_until_it_is_removed(self):
        failed = Copy.of().find("catalog.failed")[0]["time"]
        assert "failing catalog" in badges(look(EXPORT, lambda site: views.today(site, failed)))
        assert "failing catalog" not in badges(look(EXPORT, views.today))

    def test_an_approval_shows_its_permissions_and_then_who_gave_it(self, tmp_path):
        history = Copy.of()
        secrets = Changes(permissions_gained=["ServiceAccount keel/keel, cluster-wide: secrets (get)"])
        (proposed,) = history.find("pivot.proposed")
        proposed["data"]["changes"] = secrets.to_object()
        record = ApprovalRecord(approved="1.0.0", by="reviewer", digest=proposed["data"]["digest"])
        history.find("pivot.started", "keel")[0]["data"]["approval"] = record.to_object()
        export = history.save(tmp_path / "approved.zip")
        waiting = text(look(export, lambda site: views.today(site, proposed["time"])))
        assert "can read every Secret" in waiting.partition("Extensions")[0]
        assert "permissions gained: 1" not in waiting
        assert "approved by reviewer for the content 23b311f407a5" in text(
            look(export, lambda s: views.extension(s, "keel"))
        )

    def test_the_state_at_any_time_is_that_of_the_command(self, tmp_path):
        history = Copy.of()
        # The services' clocks differ, so the order of events is not quite that of their times.
        late = history.find("pivot.completed", "compass")[-1]
        late["time"] = (datetime.fromisoformat(late["time"]) - timedelta(seconds=5)).isoformat()
        export, times = history.save(tmp_path / "skewed.zip"), [event["time"] for event in history.log[::3]]

        async def read():
            async with open_site(export) as site:
                states = (site.reader.index.records(datetime.fromisoformat(time)).values() for time in times)
                return [{s.name: (s.version, s.health) for s in state if not s.removed} for state in states]

        for time, shown in zip(times, asyncio.run(read()), strict=True):
            told = json.loads(clubhaul("audit", "state", "--from", export, "--at", time, "-o", "json").stdout)
            assert shown == {found["name"]: (found["version"], found["state"]) for found in told["extensions"]}

    @pytest.mark.parametrize(
        "query",
        [
            "",
            "extension=lantern",
            "package=compass",
            "type=pivot&extension=buoy",
            "since=2026-12-25T14:26:54Z&until=2026-12-25T14:27:04Z",
        ],
    )
    def test_paging_through_a_filter_gives_the_events_of_the_command(self, query):
        async def walk(site):
            seen, onward = [], query
            while onward is not None:
                shown = await views.history(site, dict(parse_qsl(onward)))
                seen += re.findall(r'<time>([^<]*)</time></a>\s*<span class="badge \w+">([^<]*)', shown)
                older = re.search(r'href="/history\?([^"]*)" data-key="Older"', shown)
                onward = older and html.unescape(older[1])
            assert seen[::-1] == [(line.split()[0], line.split()[2]) for line in told]
            return shown

        options = (f"--{name}={value}" for name, value in parse_qsl(query))
        assert (told := clubhaul("audit", "log", "--from", EXPORT, *options).stdout.splitlines())
        look(EXPORT, walk)

    def test_events_of_any_shape_leave_every_page_standing(self, tmp_path):
        history = Copy.of()
        for place, event in enumerate(history.log):
            spoilt = sorted(event["data"].keys() - {"uid"})
            event["data"] |= {spoilt[place % len(spoilt)]: [None, "?", 7, [[]], {}][place % 5]} if spoilt else {}
        decisions = [event["id"] for event in history.decisions]
        history.log.insert(9, ("clubhaul.v1.pivot.started.lantern", b"\xff"))

        async def all_of(site):
            shown = [await views.today(site), await views.history(site, {}), await catalog_views.catalog(site, {})]
            shown += [await views.extension(site, name) for name in site.reader.index.records()]
            return Markup().join([*shown, *[await views.decision(site, name) for name in decisions]])

        assert "The history does not verify." in text(look(history.save(tmp_path / "spoilt.zip"), all_of))


async def test_a_long_history_is_served_as_unverified_until_it_is_verified(monkeypatch):
    monkeypatch.setattr("clubhaul_cli.ui.reader._LONG", 1)
    monkeypatch.setattr("clubhaul_cli.ui.reader._EVENTS_AT_ONCE", 1)

    async def shown():
        return text(views.frame(site.reader, await views.today(site), title="", tab="", source="", refresh=0))

    async with open_site(EXPORT) as site:
        assert "history not verified" in (early := await shown())
        assert "The history is still being read" in early
        while site.reader.starting:
            await asyncio.sleep(0.05)
        assert "still being" not in (late := await shown())
        assert "lantern" in late
        assert site.reader.verification


async def test_a_history_that_is_replaced_is_read_and_verified_anew():
    histories = [await asyncio.to_thread(Copy.of), await asyncio.to_thread(until, "pivot.failed", "lantern", "1.2.0")]
    reader = Reader(lambda: asyncio.sleep(0, histories[0]))
    await reader.refresh(to_the_end=True)
    assert (reader.index.records()["lantern"].version, reader.verification.faults) == ("1.2.1", [])
    del histories[0]
    await reader.refresh(to_the_end=True)
    assert (reader.index.records()["lantern"].version, bool(reader.verification.faults)) == ("1.1.0", True)


def test_a_newer_version_in_another_channel(tmp_path):
    package, stable, *bundles = catalog_blobs("lantern", ["1.0.0", "1.1.0", "2.0.0"])
    channels = [
        stable | {"name": name, "entries": stable["entries"][:end]}
        for name, end in (("old", 1), ("stable", 2), ("fast", 3))
    ]
    (tmp_path / "catalog.yaml").write_text(dump_yaml([package, *channels, *bundles]))
    lantern = Catalog.load(tmp_path).packages["lantern"]
    assert newer_elsewhere(lantern, ["stable"], "1.0.0") == {"fast": "2.0.0"}
    assert newer_elsewhere(lantern, ["fast"], "1.0.0") == newer_elsewhere(lantern, [], "1.0.0") == {}
    assert newer_elsewhere(lantern, ["old"], "2.0.0") == {}


def test_whatever_a_template_is_given_stays_text():
    shown = render("error.html", message="<i>\u202e `<b>`", at="")
    assert "&lt;i&gt;\\u202e <code>&lt;b&gt;</code>" in shown


def test_a_package_without_an_icon_gets_its_initial():
    assert b">&lt;</text>" in icon_of("<b>", []).data


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("# A\n*b* <img src=x onerror=y>", "<h3>A</h3> <p><em>b</em> &lt;img src=x onerror=y&gt;</p>"),
        ("[a](https://example.com 't')", '<p><a href="https://example.com" rel="noreferrer">a</a></p>'),
        ("[a](/history) [b](//example.com) [c](javascript:x)", "<p><a>a</a> <a>b</a> [c](javascript:x)</p>"),
        ("![a <b>](https://example.com/c.png) &#x202e;", "<p>a &lt;b&gt; \\u202e</p>"),
        ("|a|\n|-:|", "<table> <thead> <tr> <th>a</th> </tr> </thead> </table>"),
    ],
)
def test_a_description_brings_no_html_and_loads_nothing(markdown, shown):
    assert " ".join(as_html(markdown).split()) == shown
